package templates

import "strings"

// Market is the way in which an instance is paid for.
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	Spot     Market = "spot"
)

// Pool is the unit in which a cloud runs out: one type, in one place, on one
// market. In a template, an empty field is left to the cloud or to a launch
// template. In the scope of an error, an empty field means every value.
type Pool struct {
	// Location is a subnet on AWS, and a zone on Google Cloud and Azure. Hosts
	// of one location are always in one zone.
	Location string `json:"location,omitempty"`
	Type     string `json:"type,omitempty"`
	Market   Market `json:"market,omitempty"`
	// Weight is the slots of one instance, in a weighted template.
	Weight int `json:"weight,omitempty"`
}

// Covers reports whether p, taken as a scope, includes other.
func (p Pool) Covers(other Pool) bool {
	return (p.Location == "" || p.Location == other.Location) &&
		(p.Type == "" || p.Type == other.Type) &&
		(p.Market == "" || p.Market == other.Market)
}

// String reads as in "spot m5.large in subnet-1".
func (p Pool) String() string {
	s := strings.TrimSpace(string(p.Market) + " " + p.Type)
	if s == "" {
		s = "any type"
	}
	if p.Location != "" {
		s += " in " + p.Location
	}
	return s
}
