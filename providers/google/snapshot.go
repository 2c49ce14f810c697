package google

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func (p *provider) Snapshot(ctx context.Context, q providers.Query) (providers.Snapshot, error) {
	if _, err := p.api.identity.token(ctx); err != nil {
		return providers.Snapshot{}, err
	}
	for _, instance := range q.Expected {
		p.usedRegions.add(regionOf(instance.Zone))
	}
	snap := providers.Snapshot{CloudAccount: p.account()}
	snap.Finished = p.finished(ctx, q.Launches)

	var err *providers.Error
	snap.Instances, err = p.listCluster(ctx)
	if err != nil {
		return providers.Snapshot{}, withTask("listing instances", err)
	}
	for i, end := range snap.Finished {
		if end.Made == madeUnknown {
			snap.Finished[i].Made = countLaunched(snap.Instances, end.Token)
		}
	}

	found, missing := p.lookUpAbsent(ctx, q.Expected, snap.Instances)
	snap.Instances = append(snap.Instances, found...)
	p.explainLosses(ctx, &snap, q.Expected, missing)
	snap.Offers, snap.OffersErr = p.offers(ctx, q.Templates)
	return snap, nil
}

func (p *provider) finished(ctx context.Context, launches []providers.Launch) []providers.Finished {
	ends := make([]providers.Finished, len(launches))
	concurrently(len(launches), func(i int) {
		if end, ok := p.finish(ctx, launches[i]); ok {
			ends[i] = end
		}
	})
	return slices.DeleteFunc(ends, func(end providers.Finished) bool { return end.Token == "" })
}

func countLaunched(instances []providers.Instance, token string) (n int) {
	for _, instance := range instances {
		if instance.Ownership.Launch == token {
			n++
		}
	}
	return n
}

func (p *provider) listCluster(ctx context.Context) ([]providers.Instance, *providers.Error) {
	instances, err := p.list(ctx, fmt.Sprintf("labels.%s = %q", providers.TagCluster, labelValue(p.cluster)), p.usedRegions.excludes)
	if err == nil {
		p.usedRegions.addListing(instances)
	}
	return instances, err
}

// list gives the instances that match a filter in every zone. It fails if a zone
// cannot be reached, unless isEmpty says that the zone holds none of them.
func (p *provider) list(ctx context.Context, filter string, isEmpty func(scope string) bool) ([]providers.Instance, *providers.Error) {
	via := route{
		bucket: bucket{group: listings},
		fields: "items/*/instances(" + instanceFields + "),items/*/warning,nextPageToken,unreachables",
	}
	instances, err := call(ctx, p.api, via, compute.NewInstancesRESTClient, func(c *compute.InstancesClient) ([]providers.Instance, error) {
		var instances []providers.Instance
		seen := map[uint64]bool{}
		pages := c.AggregatedList(ctx, &computepb.AggregatedListInstancesRequest{Project: p.project, Filter: &filter}, noRetry)
		// Page by page, because the iterator hides which zones a page could not reach.
		for token, first := "", true; first || token != ""; first = false {
			scopes, next, err := pages.InternalFetch(0, token)
			if err != nil {
				return nil, err
			}
			if unreached := slices.DeleteFunc(unreachable(pages.Response.(*computepb.InstanceAggregatedList)), isEmpty); len(unreached) > 0 {
				return nil, &providers.Error{Class: providers.Transient, Code: "UNREACHABLE", Message: "Google could not reach " + strings.Join(unreached, ", ")}
			}
			for _, scope := range scopes {
				for _, vm := range scope.Value.GetInstances() {
					if !seen[vm.GetId()] {
						seen[vm.GetId()] = true
						instances = append(instances, p.describe(vm, p.project, time.Now()))
					}
				}
			}
			token = next
		}
		return instances, nil
	})
	if isNotFound(err) {
		err.Class = providers.Auth // It is the project that Google does not know, or will not show.
	}
	return instances, err
}

func unreachable(page *computepb.InstanceAggregatedList) []string {
	unreached := slices.Clone(page.GetUnreachables())
	for scope, list := range page.GetItems() {
		if list.GetWarning().GetCode() == "UNREACHABLE" {
			unreached = append(unreached, scope)
		}
	}
	slices.Sort(unreached)
	return slices.Compact(unreached)
}

// lookUpAbsent asks directly for the expected instances that the listing lacks.
// One whose look-up fails is in neither result.
func (p *provider) lookUpAbsent(ctx context.Context, expected []*providers.Instance, listed []providers.Instance) (found, missing []providers.Instance) {
	isListed := make(map[string]bool, len(listed))
	for i := range listed {
		isListed[listed[i].ID] = true
	}
	absent := slices.DeleteFunc(slices.Clone(expected), func(i *providers.Instance) bool { return isListed[i.ID] })

	current := make([]*providers.Instance, len(absent))
	errs := make([]*providers.Error, len(absent))
	concurrently(len(absent), func(i int) { current[i], errs[i] = p.lookUp(ctx, *absent[i]) })
	var failure *providers.Error
	for i, instance := range absent {
		switch {
		case errs[i] != nil:
			failure = errs[i]
		case current[i] == nil:
			missing = append(missing, *instance)
		default:
			if current[i].Ownership.Cluster == "" {
				current[i].Ownership = instance.Ownership // Someone has removed its labels.
			}
			found = append(found, *current[i])
		}
	}
	if failure != nil && !failure.Paced {
		p.log.Warn("cannot look up an instance that the listing lacks", "error", failure)
	}
	return found, missing
}

// lookUp returns nil if Google has no such instance.
func (p *provider) lookUp(ctx context.Context, instance providers.Instance) (*providers.Instance, *providers.Error) {
	r, ok := p.addressOf(instance)
	if !ok {
		return p.searchByID(ctx, instance.ID)
	}
	via := reading(r.inRegion())
	via.fields = instanceFields
	vm, err := call(ctx, p.api, via, compute.NewInstancesRESTClient, func(c *compute.InstancesClient) (*computepb.Instance, error) {
		return c.Get(ctx, &computepb.GetInstanceRequest{Project: r.project, Zone: r.zone, Instance: r.name}, noRetry)
	})
	if isNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if vm.GetId() == 0 {
		return nil, &providers.Error{Class: providers.Transient, Message: "the reply for " + r.name + " names no instance"}
	}
	if found := p.describe(vm, r.project, time.Now()); found.ID == instance.ID {
		return &found, nil
	}
	return nil, nil // Another instance now has its name.
}

func (p *provider) searchByID(ctx context.Context, id string) (*providers.Instance, *providers.Error) {
	if !numericID.MatchString(id) {
		return nil, nil
	}
	instances, err := p.list(ctx, "id = "+id, func(string) bool { return false })
	if i := slices.IndexFunc(instances, func(i providers.Instance) bool { return i.ID == id }); i >= 0 {
		return &instances[i], nil
	}
	return nil, err
}

// explainLosses tells pre-emption from deletion. Only the project's operations
// record it, and they are read only when a spot instance has stopped or vanished
// without having been returned.
func (p *provider) explainLosses(ctx context.Context, snap *providers.Snapshot, expected []*providers.Instance, missing []providers.Instance) {
	isExpected := make(map[string]bool, len(expected))
	for _, instance := range expected {
		isExpected[instance.ID] = true
	}
	isSpot := func(i providers.Instance) bool { return i.Pool.Market == templates.Spot }
	isLost := func(i providers.Instance) bool {
		return isSpot(i) && (i.State == providers.Stopped || (i.State == providers.Ending && isExpected[i.ID]))
	}
	preempted := map[string]*providers.Error{}
	if slices.ContainsFunc(missing, isSpot) || slices.ContainsFunc(snap.Instances, isLost) {
		preempted = p.preemptions(ctx)
	}
	for i, instance := range snap.Instances {
		if isLost(instance) {
			snap.Instances[i].Fault = preempted[instance.ID]
		}
	}
	for _, instance := range missing {
		instance.Fault = preempted[instance.ID]
		if instance.Fault == nil {
			snap.Missing = append(snap.Missing, instance.ID)
			continue
		}
		instance.State, instance.Status = providers.Gone, "DELETED"
		snap.Instances = append(snap.Instances, instance)
	}
}

// preemptions gives the pre-emptions by instance ID. If they cannot be read, a lost
// instance is still reported, but without its cause.
func (p *provider) preemptions(ctx context.Context) map[string]*providers.Error {
	const kind = "compute.instances.preempted"
	ops, err := p.listOperations(ctx, fmt.Sprintf("operationType = %q", kind))
	if err != nil && !err.Paced {
		p.log.Warn("cannot read which instances were pre-empted", "error", err)
	}
	faults := map[string]*providers.Error{}
	for _, op := range ops {
		id := strconv.FormatUint(op.GetTargetId(), 10)
		faults[id] = &providers.Error{
			Class: providers.Reclaimed, Code: kind, InstanceID: id,
			Message: fmt.Sprintf("Google pre-empted %s in %s", lastPart(op.GetTargetLink()), lastPart(op.GetZone())),
		}
	}
	return faults
}
