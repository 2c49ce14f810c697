package aws

import (
	"context"
	"slices"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	// patience is how long a listing or a launch waits for what only adds to it.
	patience = 3 * time.Second
	// lookupPatience is longer, because no host is done until it is seen gone.
	lookupPatience = 20 * time.Second
	lookupBatch    = 200
)

// Snapshot implements [providers.Provider].
func (p *provider) Snapshot(ctx context.Context, q providers.Query) (providers.Snapshot, error) {
	listed, err := p.list(ctx, tagFilter(providers.TagCluster, p.cluster))
	if err != nil {
		return providers.Snapshot{}, err
	}
	listed = slices.DeleteFunc(listed, func(raw types.Instance) bool { return !p.inCluster(raw) })

	unseen := make(map[string]providers.Instance, len(q.Expected))
	expected := make(map[string]bool, len(q.Expected))
	for _, i := range q.Expected {
		unseen[i.ID], expected[i.ID] = i, true
	}
	var s providers.Snapshot
	add := func(raws []types.Instance) {
		for _, raw := range raws {
			i := instanceOf(raw)
			if known, ok := unseen[i.ID]; ok {
				remember(&i, known)
				delete(unseen, i.ID)
			}
			s.Instances = append(s.Instances, i)
		}
	}
	add(listed)
	found, missing := p.lookUp(ctx, unseen)
	add(found)
	s.Missing = missing

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var (
		wg       sync.WaitGroup
		notices  map[string]time.Time
		ailments map[string]string
	)
	wg.Go(func() { notices = p.notices(ctx, s.Instances) })
	wg.Go(func() { ailments = p.ailments(ctx, s.Instances) })
	s.Offers, s.OffersErr = p.offers(ctx, q.Templates, listed)
	wg.Wait()
	// These were found by their tags, and not in the reply to a launch.
	p.addShapes(ctx, s.Instances, func(i providers.Instance) bool {
		return alive(i) && i.Pool.Weight > 0 && !expected[i.ID]
	})
	for n, i := range s.Instances {
		if alive(i) {
			s.Instances[n].ReclaimAt, s.Instances[n].Ailing = notices[i.ID], ailments[i.ID]
		}
	}
	return s, nil
}

func (p *provider) inCluster(raw types.Instance) bool {
	return tagSet(raw.Tags).value(providers.TagCluster) == p.cluster
}

// tagFilter matches the first part of one of our tags.
func tagFilter(key, value string) []types.Filter {
	return filter("tag:"+key, fit(key, value)[0].Value)
}

// list reads every page. An instance that is on two has its later state.
func (p *provider) list(ctx context.Context, filters []types.Filter) ([]types.Instance, error) {
	var list []types.Instance
	place := map[string]int{}
	in := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(pageSize))}
	for {
		page, next, err := p.describe(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, raw := range page {
			id := sdk.ToString(raw.InstanceId)
			if n, again := place[id]; again {
				list[n] = raw
				continue
			}
			place[id] = len(list)
			list = append(list, raw)
		}
		if in.NextToken = optional(next); next == "" {
			return list, nil
		}
	}
}

func (p *provider) describe(ctx context.Context, in *ec2.DescribeInstancesInput) (page []types.Instance, next string, err error) {
	out, err := p.ec2.DescribeInstances(ctx, in)
	if err != nil {
		return nil, "", failed(err)
	}
	if out.Reservations == nil {
		return nil, "", unreadable("DescribeInstances")
	}
	for _, r := range out.Reservations {
		page = append(page, r.Instances...)
	}
	return page, sdk.ToString(out.NextToken), nil
}

// lookUp asks for instances by ID. One that could not be asked for is neither
// found nor missing.
func (p *provider) lookUp(ctx context.Context, wanted map[string]providers.Instance) (found []types.Instance, missing []string) {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	for batch := range slices.Chunk(sortedIDs(wanted), lookupBatch) {
		refused := sift(batch, func(ids []string) error {
			page, next, err := p.describe(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids})
			found = append(found, page...)
			if err != nil || next != "" {
				return err
			}
			// For a while after EC2 drops an ended instance, its ID is no error.
			for _, id := range ids {
				if !slices.ContainsFunc(page, func(raw types.Instance) bool { return sdk.ToString(raw.InstanceId) == id }) {
					missing = append(missing, id)
				}
			}
			return nil
		})
		for _, e := range refused {
			if unknownID(e) {
				missing = append(missing, e.InstanceID)
			}
		}
	}
	slices.Sort(missing)
	return found, missing
}
