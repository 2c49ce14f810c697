package azure

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebroker-project/ebroker/providers"
)

// Terminate implements [providers.Provider]. Disks, interfaces and addresses go
// with the VM, as its PUT arranged.
func (p *provider) Terminate(ctx context.Context, instances []providers.Instance) []*providers.Error {
	if len(instances) == 0 {
		return nil
	}
	errs := make([]*providers.Error, len(instances))
	sent, err := p.terminate(ctx, instances, errs)
	for i := sent; i < len(errs); i++ {
		errs[i] = classify(err)
	}
	var refused []*providers.Error
	for i, e := range errs {
		if e != nil {
			own := *e
			own.InstanceID = instances[i].ID
			refused = append(refused, &own)
		}
	}
	return refused
}

// terminate fills in errs for the instances that it sends. It returns their
// number, and the error that stands for the rest.
func (p *provider) terminate(ctx context.Context, instances []providers.Instance, errs []*providers.Error) (int, error) {
	s, err := p.connect(ctx)
	if err != nil {
		return 0, err
	}
	instances, unfound := s.withRefs(ctx, p.cluster, instances)
	return p.deletes.send(ctx, time.Now().Add(maxWait), len(instances), func(i int) error {
		if unfound != nil && lacksRef(instances[i]) {
			errs[i] = classify(unfound)
			return nil
		}
		e := classifyDelete(s.delete(ctx, instances[i]))
		errs[i] = e
		if e == nil {
			return nil
		}
		// Only throttling stops the batch. After one VM's error, such as a lock, go on.
		if p.deletes.backOff(e) {
			return e
		}
		return nil
	})
}

// classifyDelete takes every 403 for a denial. Of a launch, some concern the template.
func classifyDelete(err error) *providers.Error {
	e := classify(err)
	if refused, ok := errors.AsType[*azcore.ResponseError](err); ok && refused.StatusCode == http.StatusForbidden {
		e.Class = providers.Auth
	}
	return e
}

func lacksRef(i providers.Instance) bool {
	_, ok := parseID(i.Ref, typeVM)
	return !ok
}

// withRefs finds the resource IDs of instances known by their vmId alone. Beside
// an error, it gives the instances as they were.
func (s *session) withRefs(ctx context.Context, cluster string, instances []providers.Instance) ([]providers.Instance, error) {
	if !slices.ContainsFunc(instances, lacksRef) {
		return instances, nil
	}
	vms, err := s.listVMs(ctx, cluster)
	if err != nil {
		return instances, err
	}
	refs := map[string]string{}
	for _, vm := range vms {
		refs[vmID(vm)] = value(vm.ID)
	}
	instances = slices.Clone(instances)
	for i, instance := range instances {
		if lacksRef(instance) {
			instances[i].Ref = refs[strings.ToLower(instance.ID)]
		}
	}
	return instances, nil
}

func (s *session) delete(ctx context.Context, instance providers.Instance) error {
	id, err := s.locate(instance)
	if err == nil {
		// Nothing on the machine is wanted, so it need not shut down first.
		_, err = s.client.deleteVM(ctx, id.ResourceGroupName, id.Name, &armcompute.VirtualMachinesClientBeginDeleteOptions{ForceDeletion: new(true)})
	}
	if errors.Is(err, errNoRef) || isNotFound(err) {
		return nil
	}
	return err
}
