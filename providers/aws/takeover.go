package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var _ providers.Tagger = (*provider)(nil)

// Find implements [providers.Tagger].
func (p *provider) Find(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	// If the keys cannot be read, the call below fails.
	ctx, _, _ = p.signIn(ctx)
	wanted := make(map[string]providers.Instance, len(instances))
	for _, i := range instances {
		wanted[i.ID] = i
	}
	byID := make(map[string]providers.Instance, len(instances))
	found, missing := p.lookUp(ctx, wanted)
	for _, id := range missing {
		byID[id] = providers.Instance{ID: id, State: providers.Gone}
	}
	for _, raw := range found {
		i := instanceOf(raw)
		byID[i.ID] = i
	}
	results := make([]providers.Tagged, len(instances))
	for n, i := range instances {
		var ok bool
		results[n].Instance, ok = byID[i.ID]
		if !ok {
			results[n].Err = &providers.Error{Class: providers.Transient, InstanceID: i.ID, Message: "DescribeInstances failed for " + i.ID}
		}
	}
	return results
}

// Tag implements [providers.Tagger].
func (p *provider) Tag(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	tagged := p.Find(ctx, instances)
	ctx, _, _ = p.signIn(ctx)
	groups := map[providers.Ownership][]string{}
	for n := range tagged {
		t := &tagged[n]
		t.Ownership = instances[n].Ownership
		if t.Err == nil && t.State != providers.Gone {
			groups[t.Ownership] = append(groups[t.Ownership], t.ID)
		}
	}
	failures := map[string]*providers.Error{}
	for owner, ids := range groups {
		for _, e := range p.createTags(ctx, ids, owner) {
			failures[e.InstanceID] = e
		}
	}
	for n := range tagged {
		tagged[n].Err = cmp.Or(tagged[n].Err, failures[tagged[n].ID])
	}
	return tagged
}

// maxTagDenials is low, because a policy often allows no tagging at all.
const maxTagDenials = 8

func (p *provider) createTags(ctx context.Context, ids []string, owner providers.Ownership) (errs []*providers.Error) {
	var tags []types.Tag
	for _, tag := range ownTags(providers.Launch{Ownership: owner, Template: &templates.Template{}}) {
		tags = append(tags, types.Tag{Key: &tag.Key, Value: &tag.Value})
	}
	for batch := range slices.Chunk(ids, lookupBatch) {
		errs = append(errs, callSkippingBadIDs(batch, maxTagDenials, func(ids []string) error {
			_, err := p.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: tags})
			return err
		})...)
	}
	return errs
}
