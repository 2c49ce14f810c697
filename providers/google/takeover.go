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

func (p *provider) Find(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	return forEach(instances, func(wanted providers.Instance) (providers.Instance, *providers.Error) {
		r, vm, err := p.readLabelled(ctx, wanted)
		if err != nil {
			return providers.Instance{}, err
		}
		return p.describe(vm, r.project, time.Now()), nil
	})
}

func (p *provider) Tag(ctx context.Context, instances []providers.Instance) []providers.Tagged {
	tagged := forEach(instances, func(wanted providers.Instance) (providers.Instance, *providers.Error) { return p.label(ctx, wanted) })
	for i := range tagged {
		tagged[i].Ownership = instances[i].Ownership
	}
	return tagged
}

func forEach(instances []providers.Instance, do func(providers.Instance) (providers.Instance, *providers.Error)) []providers.Tagged {
	results := make([]providers.Tagged, len(instances))
	concurrently(len(instances), func(i int) {
		t := &results[i]
		t.Instance, t.Err = do(instances[i])
		if isNotFound(t.Err) {
			t.ID, t.State, t.Err = instances[i].ID, providers.Gone, nil
		}
	})
	return results
}

// readLabelled reads an instance with the fingerprint of its labels.
func (p *provider) readLabelled(ctx context.Context, wanted providers.Instance) (resource, *computepb.Instance, *providers.Error) {
	r, err := p.locate(ctx, wanted)
	if err != nil {
		return r, nil, err
	}
	if numericID.MatchString(wanted.ID) {
		r.name = wanted.ID // Another instance may now have its name.
	}
	via := reading(r.inRegion())
	via.fields = instanceFields + ",labelFingerprint"
	vm, err := call(ctx, p.api, via, compute.NewInstancesRESTClient, func(c *compute.InstancesClient) (*computepb.Instance, error) {
		return c.Get(ctx, &computepb.GetInstanceRequest{Project: r.project, Zone: r.zone, Instance: r.name}, noRetry)
	})
	return r, vm, err
}

// label adds the ownership labels. It reads the instance first, because SetLabels
// replaces all labels, and requires the fingerprint of the present ones.
func (p *provider) label(ctx context.Context, wanted providers.Instance) (providers.Instance, *providers.Error) {
	r, vm, err := p.readLabelled(ctx, wanted)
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
