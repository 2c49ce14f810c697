package aws

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// maxFleetMin is the highest MinTargetCapacity that EC2 takes.
const maxFleetMin = 1000

// order is the part of a launch that is asked of one market. Each is a fleet
// of its own, since a fleet uses every override on both markets, and a launch
// may be allowed a type on one and not on the other.
type order struct {
	market  templates.Market
	count   int
	choices []choice
}

// runFleet launches with CreateFleet.
func (p *provider) runFleet(ctx context.Context, l providers.Launch, s *Spec) (providers.Launched, error) {
	var launched providers.Launched
	own, err := p.ownTemplate(ctx, s)
	if err != nil {
		return launched, err
	}
	orders, err := p.orders(ctx, l, s.Fleet)
	if err != nil {
		return launched, err
	}
	// A refusal of one market's call says nothing of the other's.
	var refusals []*providers.Error
	for _, o := range orders {
		in, err := fleetInput(l, s, o, own)
		if err != nil {
			return launched, err
		}
		out, err := p.ec2.CreateFleet(ctx, in)
		if err == nil && out.FleetId == nil {
			err = unreadable("CreateFleet")
		}
		if err == nil {
			launched.Instances = append(launched.Instances, o.instances(l, out.Instances)...)
			for _, e := range out.Errors {
				cause := refusal(sdk.ToString(e.ErrorCode), sdk.ToString(e.ErrorMessage), http.StatusOK)
				launched.Errors = s.appendScoped(launched.Errors, cause, o.pools(e.LaunchTemplateAndOverrides))
			}
			continue
		}
		cause := p.checkTemplate(own, failed(err))
		switch {
		case cause.Class == providers.Transient || cause.Class == providers.Throttle:
			launched.Errors = append(launched.Errors, refusals...)
			return launched, s.scoped(cause, commonScope(o.pools(nil)))
		case cause.Class.IsShortage():
			launched.Errors = s.appendScoped(launched.Errors, cause, o.pools(nil))
		default:
			refusals = s.appendScoped(refusals, cause, o.pools(nil))
		}
	}
	if len(refusals) == 0 {
		return launched, nil
	}
	launched.Errors = append(launched.Errors, refusals[1:]...)
	return launched, refusals[0]
}

// orders divides a launch between the markets whose pools it may use.
func (p *provider) orders(ctx context.Context, l providers.Launch, f *fleet) ([]order, error) {
	pools, err := p.onePerZone(ctx, l.Pools)
	if err != nil {
		return nil, err
	}
	onDemand := order{market: templates.OnDemand, choices: p.allowed(pools, f, templates.OnDemand)}
	spot := order{market: templates.Spot, choices: p.allowed(pools, f, templates.Spot)}
	switch {
	case len(spot.choices) == 0:
		onDemand.count = l.Count
	case len(onDemand.choices) == 0:
	case l.OneZone || l.Min > 1:
		// Two fleets could not be kept in one zone, or to one minimum, so the best
		// pool's market gets the whole launch.
		if l.Pools[0].Market == templates.OnDemand {
			onDemand.count = l.Count
		}
	default:
		// 100 × 0.07 is slightly over 7 in floating point.
		onDemand.count = int(math.Ceil(float64(l.Count)*f.OnDemandShare - 1e-9))
	}
	spot.count = l.Count - onDemand.count
	return slices.DeleteFunc([]order{onDemand, spot}, func(o order) bool { return o.count == 0 }), nil
}

// onePerZone keeps the best of the pools that differ only in their subnet of
// one zone, since EC2 refuses a fleet that has two. The next is used
// when that one is held.
func (p *provider) onePerZone(ctx context.Context, pools []templates.Pool) ([]templates.Pool, error) {
	if !slices.ContainsFunc(pools, func(pool templates.Pool) bool { return pool.Location != pools[0].Location }) {
		return pools, nil
	}
	var kept []templates.Pool
	zones, seen := map[string]string{}, map[templates.Pool]bool{}
	for _, pool := range pools {
		if zones[pool.Location] == "" {
			zone, err := p.zoneOf(ctx, pool)
			// If the subnet is wrong, or may not be read, go on: CreateFleet will judge it.
			if err != nil && zone == "" && !denied(failed(err)) && failed(err).Class != providers.BadTemplate {
				return nil, failed(err)
			}
			zones[pool.Location] = cmp.Or(zone, pool.Location)
		}
		inZone := pool
		inZone.Location = zones[pool.Location]
		if !seen[inZone] {
			kept, seen[inZone] = append(kept, pool), true
		}
	}
	return kept, nil
}

// allowed gives the choice for each of the pools on a market.
func (p *provider) allowed(pools []templates.Pool, f *fleet, market templates.Market) []choice {
	var choices []choice
	for _, pool := range pools {
		i := slices.IndexFunc(f.Choices, func(c choice) bool { return c.Type == pool.Type && c.location() == pool.Location })
		if i < 0 {
			i = slices.IndexFunc(f.Choices, func(c choice) bool { return c.Type == pool.Type && c.location() == "" })
		}
		if i < 0 || pool.Market != market {
			continue
		}
		c := f.Choices[i]
		switch {
		case c.location() != "":
		case p.isZone(pool.Location):
			c.Zone = pool.Location
		default:
			c.Subnet = pool.Location
		}
		choices = append(choices, c)
	}
	return choices
}

// fleetInput is the request for one order. own names the launch template of
// the choices that have none.
func fleetInput(l providers.Launch, s *Spec, o order, own string) (*ec2.CreateFleetInput, error) {
	script, err := userData(l)
	if err != nil {
		return nil, err
	}
	in := &ec2.CreateFleetInput{
		Type:              types.FleetTypeInstant,
		ClientToken:       new(l.Ownership.Launch + "-" + string(o.market)),
		TagSpecifications: s.tagSpecifications(l, fleetResources),
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity:       new(int32(o.count)),
			DefaultTargetCapacityType: types.DefaultTargetCapacityType(o.market),
		},
	}
	if o.market == templates.Spot {
		in.SpotOptions = s.Fleet.Spot.forLaunch(l, o).spot()
	} else {
		in.OnDemandOptions = s.Fleet.OnDemand.forLaunch(l, o).onDemand()
	}

	configs := map[launchTemplate]int{}
	for _, c := range o.choices {
		t := cmp.Or(c.Template, launchTemplate{Name: own, Version: "1"})
		if _, ok := configs[t]; !ok {
			configs[t] = len(configs)
			in.LaunchTemplateConfigs = append(in.LaunchTemplateConfigs, types.FleetLaunchTemplateConfigRequest{
				LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{
					LaunchTemplateId: optional(t.ID), LaunchTemplateName: optional(t.Name), Version: &t.Version,
					LaunchTemplateSpecificationUserData: script,
				},
			})
		}
		config := &in.LaunchTemplateConfigs[configs[t]]
		config.Overrides = append(config.Overrides, s.override(c, o.market))
	}
	return in, nil
}

func (s *Spec) override(c choice, market templates.Market) types.FleetLaunchTemplateOverridesRequest {
	o := types.FleetLaunchTemplateOverridesRequest{
		InstanceType:     types.InstanceType(c.Type),
		SubnetId:         optional(c.Subnet),
		AvailabilityZone: optional(c.Zone),
		WeightedCapacity: optional(float64(c.Weight)),
		Priority:         c.Priority,
	}
	if market == templates.Spot {
		o.MaxPrice = optional(c.MaxPrice)
	}
	if !s.usesSiteTemplate() {
		return o // our own launch template holds the rest
	}
	o.ImageId, o.KeyName = optional(c.Image), optional(s.KeyName)
	if arn, name := s.profile(); s.InstanceProfile != "" {
		o.IamInstanceProfile = &types.FleetIamInstanceProfileSpecificationRequest{Arn: arn, Name: name}
	}
	if c.Group != "" || s.Tenancy != "" {
		o.Placement = &types.Placement{GroupName: optional(c.Group), Tenancy: types.Tenancy(s.Tenancy)}
	}
	return o
}

// forLaunch adds a launch's minimum, and its need for one zone, to the options.
func (m marketOptions) forLaunch(l providers.Launch, o order) marketOptions {
	m.MinTargetCapacity = min(max(m.MinTargetCapacity, int32(l.Min)), int32(o.count), maxFleetMin)
	if m.MinTargetCapacity == 1 {
		m.MinTargetCapacity = 0
	}
	// EC2 takes a minimum only for a fleet that keeps to one zone or one type.
	if l.OneZone || m.MinTargetCapacity > 0 && !m.SingleInstanceType {
		m.SingleAvailabilityZone = true
	}
	return m
}

func (m marketOptions) spot() *types.SpotOptionsRequest {
	return &types.SpotOptionsRequest{
		AllocationStrategy:           types.SpotAllocationStrategy(m.AllocationStrategy),
		InstanceInterruptionBehavior: types.SpotInstanceInterruptionBehaviorTerminate,
		InstancePoolsToUseCount:      optional(m.InstancePoolsToUseCount),
		MaxTotalPrice:                optional(m.MaxTotalPrice),
		MinTargetCapacity:            optional(m.MinTargetCapacity),
		SingleAvailabilityZone:       optional(m.SingleAvailabilityZone),
		SingleInstanceType:           optional(m.SingleInstanceType),
	}
}

func (m marketOptions) onDemand() *types.OnDemandOptionsRequest {
	o := &types.OnDemandOptionsRequest{
		AllocationStrategy:     types.FleetOnDemandAllocationStrategy(m.AllocationStrategy),
		MaxTotalPrice:          optional(m.MaxTotalPrice),
		MinTargetCapacity:      optional(m.MinTargetCapacity),
		SingleAvailabilityZone: optional(m.SingleAvailabilityZone),
		SingleInstanceType:     optional(m.SingleInstanceType),
	}
	if usage := m.CapacityReservationOptions.UsageStrategy; usage != "" {
		o.CapacityReservationOptions = &types.CapacityReservationOptionsRequest{UsageStrategy: types.FleetCapacityReservationUsageStrategy(usage)}
	}
	return o
}

// pools gives the order's pools that an entry of the reply refers to, or all of
// them if it matches none.
func (o order) pools(about *types.LaunchTemplateAndOverridesResponse) []templates.Pool {
	var named types.FleetLaunchTemplateOverrides
	if about != nil && about.Overrides != nil {
		named = *about.Overrides
	}
	agree := func(ours, theirs string) bool { return ours == "" || theirs == "" || ours == theirs }
	var every, matching []templates.Pool
	for _, c := range o.choices {
		every = append(every, c.pool(o.market))
		if agree(c.Type, string(named.InstanceType)) && agree(c.Subnet, sdk.ToString(named.SubnetId)) && agree(c.Zone, sdk.ToString(named.AvailabilityZone)) {
			matching = append(matching, c.pool(o.market))
		}
	}
	if len(matching) == 0 {
		return every
	}
	return matching
}

// instances reads a fleet's reply, which gives no names or addresses.
func (o order) instances(l providers.Launch, groups []types.CreateFleetInstance) []providers.Instance {
	var instances []providers.Instance
	for _, g := range groups {
		pool := o.pools(g.LaunchTemplateAndOverrides)[0]
		pool.Location = cmp.Or(sdk.ToString(g.SubnetId), pool.Location)
		pool.Type = cmp.Or(string(g.InstanceType), pool.Type)
		if i := slices.IndexFunc(o.choices, func(c choice) bool { return c.Type == pool.Type }); i >= 0 {
			pool.Weight = o.choices[i].Weight
		}
		for _, id := range g.InstanceIds {
			instances = append(instances, providers.Instance{
				ID: id, State: providers.Starting, Status: string(types.InstanceStateNamePending), LaunchedAt: time.Now(),
				Ownership: l.Ownership, Pool: pool, Zone: sdk.ToString(g.AvailabilityZone),
			})
		}
	}
	return instances
}
