package google

import (
	"context"
	"maps"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/ebroker-project/ebroker/providers"
)

var _ providers.Tagger = (*provider)(nil)

func (p *provider) Tag(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	tagged := make([]providers.Tagged, len(instances))
	concurrently(len(instances), func(i int) {
		t := &tagged[i]
		t.Instance, t.Err = p.label(ctx, instances[i])
		if isNotFound(t.Err) {
			t.ID, t.State, t.Err = instances[i].ID, providers.Gone, nil
		}
		t.Ownership = instances[i].Ownership
	})
	return tagged
}

// label adds the ownership labels. It reads the instance first, because SetLabels
// replaces all labels, and requires the fingerprint of the present ones.
func (p *provider) label(ctx context.Context, wanted providers.Instance) (providers.Instance, *providers.Error) {
	r, err := p.locate(ctx, wanted)
	if err != nil {
		return providers.Instance{}, err
	}
	if numericID.MatchString(wanted.ID) {
		r.name = wanted.ID // Another instance may now have its name.
	}
	via := reading(r.inRegion())
	via.fields = instanceFields + ",labelFingerprint"
	vm, err := call(ctx, p.api, via, compute.NewInstancesRESTClient, func(c *compute.InstancesClient) (*computepb.Instance, error) {
		return c.Get(ctx, &computepb.GetInstanceRequest{Project: r.project, Zone: r.zone, Instance: r.name}, noRetry)
	})
	if err != nil {
		return providers.Instance{}, err
	}
	labels := map[string]string{}
	maps.Copy(labels, vm.GetLabels())
	for _, tag := range wanted.Ownership.Tags() {
		labels[tag.Key] = labelValue(tag.Value)
	}
	_, err = call(ctx, p.api, writing(r.inRegion()), compute.NewInstancesRESTClient, func(c *compute.InstancesClient) (*compute.Operation, error) {
		return c.SetLabels(ctx, &computepb.SetLabelsInstanceRequest{
			Project: r.project, Zone: r.zone, Instance: r.name,
			InstancesSetLabelsRequestResource: &computepb.InstancesSetLabelsRequest{Labels: labels, LabelFingerprint: vm.LabelFingerprint},
		}, noRetry)
	})
	return p.describe(vm, r.project, time.Now()), err
}
