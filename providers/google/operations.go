package google

import (
	"context"
	"fmt"
	"slices"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/ebroker-project/ebroker/providers"
)

// madeUnknown stands in Finished.Made until the listing has been counted.
const madeUnknown = -1

// finish tells whether a pending launch will make no more instances.
func (p *provider) finish(ctx context.Context, request providers.Launch) (end providers.Finished, finished bool) {
	l, err := decodeLaunch(request)
	if err == nil {
		read := p.finishBulk
		if l.spec.OneByOne {
			read = p.finishOneByOne
		}
		end, finished, err = read(ctx, l)
	}
	if err == nil {
		return end, finished
	}
	if !err.Paced {
		p.log.Warn("cannot read how a launch went", "launch", request.Ownership.Launch, "error", err)
	}
	// The listing shows the launch's instances anyway. If the error is lasting, such
	// as a missing permission, finish the launch once it is overdue and report the error.
	end = providers.Finished{Token: request.Ownership.Launch, Made: madeUnknown, Errors: []*providers.Error{withTask("reading how a launch went", err)}}
	return end, isFinal(err) && l.overdue()
}

// overdue reports whether enough time has passed for all of the launch to be visible.
func (l launch) overdue() bool { return time.Since(l.handle.At) > providers.VisibilityLag }

func (p *provider) finishBulk(ctx context.Context, l launch) (providers.Finished, bool, *providers.Error) {
	op, err := p.findBulk(ctx, l)
	switch {
	case err != nil:
		return providers.Finished{}, false, err
	case op == nil:
		// There is no operation: either it is not visible yet, or it is done and Google
		// has forgotten it. It is the latter if the launch is overdue, or if instances
		// have been seen though the operation never was.
		finished := l.overdue() || (l.handle.Operation == "" && len(l.Made) > 0)
		if finished {
			p.bulk.release(l.token())
		}
		return providers.Finished{Token: l.token(), Made: madeUnknown}, finished, nil
	case !p.track(l, op):
		return providers.Finished{}, false, nil
	}
	return p.endOfBulk(ctx, l, op), true, nil
}

// findBulk returns nil if Google has no operation for the launch.
func (p *provider) findBulk(ctx context.Context, l launch) (*computepb.Operation, *providers.Error) {
	if l.handle.Operation != "" {
		op, err := p.readOperation(ctx, p.global("operations", l.handle.Operation))
		if isNotFound(err) {
			return nil, nil
		}
		return op, err
	}
	ops, err := p.listOperations(ctx, fmt.Sprintf("clientOperationId = %q", requestID(l.token())))
	if i := slices.IndexFunc(ops, func(op *computepb.Operation) bool { return op.GetOperationType() == "bulkInsert" }); i >= 0 {
		return ops[i], nil
	}
	return nil, err
}

// endOfBulk reads a bulk insert that is done. It may be short and yet show no
// error: the causes are in the operations of its single instances.
func (p *provider) endOfBulk(ctx context.Context, l launch, op *computepb.Operation) providers.Finished {
	end := providers.Finished{Token: l.token(), Errors: operationErrors(op)}
	if slices.ContainsFunc(end.Errors, isDuplicate) {
		return providers.Finished{Token: l.token(), Made: madeUnknown} // An earlier call made them.
	}
	zones := op.GetInstancesBulkInsertOperationMetadata().GetPerLocationStatus()
	if len(zones) == 0 && op.Error == nil {
		return providers.Finished{Token: l.token(), Made: madeUnknown}
	}
	for _, zone := range zones {
		end.Made += int(max(0, zone.GetCreatedVmCount()-zone.GetDeletedVmCount()))
	}
	if end.Made >= l.bulkCount() {
		return end
	}

	why := "Google gave no reason"
	if group := op.GetOperationGroupId(); group != "" {
		members, err := p.listOperations(ctx, fmt.Sprintf("operationGroupId = %q", group))
		if err != nil {
			why = "the reason could not be read: " + err.Error()
		}
		end.Errors = operationErrors(append(members, op)...)
	}
	if len(end.Errors) == 0 {
		end.Errors = []*providers.Error{{
			Class: providers.Capacity, Message: fmt.Sprintf("%d of %d instances were made, and %s", end.Made, l.bulkCount(), why),
		}}
	}
	end.Errors = l.allScoped(end.Errors)
	return end
}

func (p *provider) finishOneByOne(ctx context.Context, l launch) (providers.Finished, bool, *providers.Error) {
	ops, err := p.listOperations(ctx, fmt.Sprintf("targetLink eq '.*/instances/%s[0-9]+'", l.namePrefix()))
	if err != nil {
		return providers.Finished{}, false, err
	}
	ops = slices.DeleteFunc(ops, func(op *computepb.Operation) bool { return op.GetOperationType() != "insert" })
	settled := map[string]bool{} // by name: whether the instance was made
	for _, op := range ops {
		if !isDone(op) {
			return providers.Finished{}, false, nil
		}
		name := lastPart(op.GetTargetLink())
		settled[name] = settled[name] || op.Error == nil
	}
	for _, instance := range l.Made {
		if _, ok := settled[instance.Name]; !ok {
			settled[instance.Name] = true // Its operation is forgotten.
		}
	}

	end := providers.Finished{Token: l.token(), Errors: l.allScoped(slices.DeleteFunc(operationErrors(ops...), isDuplicate))}
	for _, made := range settled {
		if made {
			end.Made++
		}
	}
	return end, len(settled) >= l.handle.Sent || l.overdue(), nil
}

func isDone(op *computepb.Operation) bool { return op.GetStatus() == computepb.Operation_DONE }

func (p *provider) operationPath(op *computepb.Operation) resource {
	return resource{project: p.project, region: lastPart(op.GetRegion()), zone: lastPart(op.GetZone()), collection: "operations", name: op.GetName()}
}

func (p *provider) readOperation(ctx context.Context, r resource) (*computepb.Operation, *providers.Error) {
	via := route{bucket: bucket{operationReads, r.inRegion()}}
	if r.zone != "" {
		return call(ctx, p.api, via, compute.NewZoneOperationsRESTClient, func(c *compute.ZoneOperationsClient) (*computepb.Operation, error) {
			return c.Get(ctx, &computepb.GetZoneOperationRequest{Project: r.project, Zone: r.zone, Operation: r.name}, noRetry)
		})
	}
	return call(ctx, p.api, via, compute.NewRegionOperationsRESTClient, func(c *compute.RegionOperationsClient) (*computepb.Operation, error) {
		return c.Get(ctx, &computepb.GetRegionOperationRequest{Project: r.project, Region: r.region, Operation: r.name}, noRetry)
	})
}

// listOperations searches every zone and region.
func (p *provider) listOperations(ctx context.Context, filter string) ([]*computepb.Operation, *providers.Error) {
	via := route{bucket: bucket{group: operationReads}}
	return call(ctx, p.api, via, compute.NewGlobalOperationsRESTClient, func(c *compute.GlobalOperationsClient) ([]*computepb.Operation, error) {
		var ops []*computepb.Operation
		for scope, err := range c.AggregatedList(ctx, &computepb.AggregatedListGlobalOperationsRequest{Project: p.project, Filter: &filter}, noRetry).All() {
			if err != nil {
				return nil, err
			}
			ops = append(ops, scope.Value.GetOperations()...)
		}
		return ops, nil
	})
}
