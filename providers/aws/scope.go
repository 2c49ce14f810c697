package aws

import (
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Only these shortages can be a pool's. Any other, such as of volumes or at a
// bid, depends on what one template asks for.
var (
	soldOutCodes   = []string{"InsufficientCapacity", "InsufficientInstanceCapacity", "UnfulfillableCapacity", "Server.InsufficientInstanceCapacity"}
	vCPUQuotaCodes = []string{"VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded"}
)

// scope gives the pools that an error in one pool is known to concern.
func scope(e *providers.Error, pool templates.Pool) templates.Pool {
	switch {
	case concernsSubnet(e) && pool.Location != "":
		return templates.Pool{Location: pool.Location}
	case e.Code == codeNoSpotRole && pool.Market == templates.Spot:
		return templates.Pool{Market: templates.Spot}
	case e.Class == providers.OverQuota:
		return templates.Pool{Type: pool.Type, Market: pool.Market}
	}
	return templates.Pool{Location: pool.Location, Type: pool.Type, Market: pool.Market}
}

func concernsSubnet(e *providers.Error) bool {
	return e.Code == codeSubnetFull || strings.HasPrefix(e.Code, "InvalidSubnet")
}

// isOwn reports whether an error in a pool is a shortage that other templates may
// not meet there. constrained says that only some of the pool's machines would do.
func isOwn(e *providers.Error, pool templates.Pool, constrained bool) bool {
	// A launch template may choose the type and the market, unknown to us.
	vague := pool.Type == "" || pool.Market == ""
	switch {
	case e.Code == codeSubnetFull:
		return !strings.HasPrefix(pool.Location, "subnet-")
	case slices.Contains(vCPUQuotaCodes, e.Code):
		return vague
	case slices.Contains(soldOutCodes, e.Code):
		return vague || constrained
	}
	return e.Class.IsShortage()
}

// scoped is a copy of a launch's error, as met in one pool.
func (s *Spec) scoped(cause *providers.Error, pool templates.Pool) *providers.Error {
	constrained := s.usesSiteTemplate() || s.reserved() || s.PlacementGroup != "" || s.Tenancy == "dedicated"
	e := *cause
	e.Pool, e.Own = scope(cause, pool), isOwn(cause, pool, constrained)
	return &e
}

// appendScoped adds an error for each of the pools, unless errs has one with the
// same code and scope. A fleet repeats one cause for every override that it tried.
// A cause that names some of the pools' locations concerns those alone.
func (s *Spec) appendScoped(errs []*providers.Error, cause *providers.Error, pools []templates.Pool) []*providers.Error {
	words := wordsOf(cause.Message)
	isNamed := func(p templates.Pool) bool { return slices.Contains(words, p.Location) }
	// The message of a shortage names the zones to try in place of the one that failed.
	namesSome := !cause.Class.IsShortage() && slices.ContainsFunc(pools, isNamed)
	for _, pool := range pools {
		e := s.scoped(cause, pool)
		repeated := slices.ContainsFunc(errs, func(old *providers.Error) bool { return old.Code == e.Code && old.Pool == e.Pool })
		if !repeated && (isNamed(pool) || !namesSome) {
			errs = append(errs, e)
		}
	}
	return errs
}

// commonScope is the narrowest scope that covers all the pools.
func commonScope(pools []templates.Pool) templates.Pool {
	common := pools[0]
	for _, p := range pools {
		if p.Location != common.Location {
			common.Location = ""
		}
		if p.Type != common.Type {
			common.Type = ""
		}
	}
	return common
}

// scopeFault gives an instance's fault its pool. EC2 lists an ended instance without
// its subnet, and a scope with none would blame them all.
func scopeFault(i *providers.Instance) {
	if i.Fault != nil && i.Pool.Location != "" {
		i.Fault.Pool = scope(i.Fault, i.Pool)
	}
}

// isConstrained reports whether an instance could have only some of its pool's machines.
func isConstrained(raw types.Instance) bool {
	if raw.CapacityReservationId != nil {
		return true
	}
	p := raw.Placement
	return p != nil && (sdk.ToString(p.GroupName) != "" || (p.Tenancy != "" && p.Tenancy != types.TenancyDefault))
}
