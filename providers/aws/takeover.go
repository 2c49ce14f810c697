package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var _ providers.Tagger = (*provider)(nil)

// Tag implements [providers.Tagger].
func (p *provider) Tag(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	// If the keys cannot be read, each call below fails and says so.
	ctx, _, _ = p.signIn(ctx)
	wanted := make(map[string]providers.Instance, len(instances))
	for _, i := range instances {
		wanted[i.ID] = i
	}
	results := make(map[string]providers.Tagged, len(instances))
	found, missing := p.lookUp(ctx, wanted)
	for _, id := range missing {
		results[id] = providers.Tagged{Instance: providers.Instance{ID: id, State: providers.Gone, Ownership: wanted[id].Ownership}}
	}
	groups := map[providers.Ownership][]string{}
	for _, raw := range found {
		i := instanceOf(raw)
		i.Ownership = wanted[i.ID].Ownership
		results[i.ID] = providers.Tagged{Instance: i}
		if i.State != providers.Gone {
			groups[i.Ownership] = append(groups[i.Ownership], i.ID)
		}
	}
	for owner, ids := range groups {
		for _, e := range p.createTags(ctx, ids, owner) {
			results[e.InstanceID] = providers.Tagged{Instance: results[e.InstanceID].Instance, Err: e}
		}
	}

	tagged := make([]providers.Tagged, len(instances))
	for n, i := range instances {
		var ok bool
		tagged[n], ok = results[i.ID]
		if !ok {
			tagged[n].Err = &providers.Error{Class: providers.Transient, InstanceID: i.ID, Message: "DescribeInstances failed for " + i.ID}
		}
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
