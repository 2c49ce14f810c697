// Package api holds the wire types of the daemon's Unix socket, and its client.
//
// The socket speaks HTTP. A success is status 200 with one of these types as
// JSON, in which an empty list is []; anything else carries a [Failure].
package api

import (
	"time"

	"github.com/ebroker-project/ebroker/mqtt"
)

// The routes. PathReload takes POST and the others GET.
const (
	PathInfo   = "/v1/info"
	PathView   = "/v1/view"
	PathErrors = "/v1/errors"
	PathHosts  = "/v1/hosts"
	PathReload = "/v1/reload"
)

// Failure is the body of a request that did not succeed.
type Failure struct {
	Message string `json:"error"`
}

func (f *Failure) Error() string { return f.Message }

// Info says what a daemon serves and where it publishes.
type Info struct {
	Cluster string `json:"cluster"`
	// Providers are the names of those configured.
	Providers []string `json:"providers"`
	// Brokers are the MQTT brokers, as "host:port". There may be none.
	Brokers []string `json:"brokers"`
}

// View is the connector's state. On the wire, a section that was not asked for
// is absent.
type View struct {
	// Templates are in the order tried.
	Templates []Template `json:"templates,omitzero"`
	Policies  []Policy   `json:"policies,omitzero"`
	Instances []Host     `json:"instances,omitzero"`
}

// Template is one template's limits and use. Its figures count hosts.
type Template struct {
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId"`
	Priority   int    `json:"priority"`
	MaxNumber  int    `json:"maxNumber"`
	// Target is how many are wanted in all.
	Target int `json:"target"`
	// Requested are launching or booting.
	Requested int `json:"requested"`
	// Allocated are in the cluster.
	Allocated int `json:"allocated"`
	// Available is how many more could be launched, or nil where that is not known.
	Available *int `json:"available"`
	// HeldUntil is nil where the template is not held, or is held until further
	// notice. HeldBecause is empty only where it is not held.
	HeldUntil   *time.Time `json:"heldUntil"`
	HeldBecause string     `json:"heldBecause"`
}

// Policy is one limit of policy_config.json, and its use.
type Policy struct {
	Name      string    `json:"name"`
	Accounts  Consumers `json:"accounts"`
	Templates Consumers `json:"templates"`
	Providers Consumers `json:"providers"`
	// MaxNumber is nil where there is no cap.
	MaxNumber *int `json:"maxNumber"`
	// StepHosts may be launched in each StepSeconds, unless that is 0.
	StepHosts   int     `json:"stepHosts"`
	StepSeconds float64 `json:"stepSeconds"`
	// Hosts counts those that the policy covers, over all of its consumers.
	Hosts int `json:"hosts"`
}

// Consumers is one side of what a policy covers.
type Consumers struct {
	// Names is empty for all.
	Names []string `json:"names"`
	// Each gives every name a limit of its own, where otherwise they share one.
	Each bool `json:"each"`
}

// Errors are stored errors, oldest first.
type Errors struct {
	Errors []mqtt.Error `json:"errors"`
}

// Hosts are all of a cluster's.
type Hosts struct {
	// Borrowed include those on their way in, and those lately returned.
	Borrowed []Host `json:"hosts"`
	// Static are the rest of the scheduler's.
	Static []StaticHost `json:"static,omitempty"`
}

// Host is a borrowed host.
type Host struct {
	mqtt.Host
	Load
}

// StaticHost is a host of the cluster that was not borrowed.
type StaticHost struct {
	Name string `json:"name"`
	Load
}

// Load is what the scheduler last said of a host. It is zero for a host that
// the scheduler does not list.
type Load struct {
	// Status is ok, closed or unavailable.
	Status string `json:"status"`
	// Detail is the scheduler's own word for the status, such as "closed_Full".
	Detail string `json:"detail,omitempty"`
	// Slots is 0 where the scheduler does not say.
	Slots     int `json:"slots"`
	UsedSlots int `json:"usedSlots"`
	Jobs      int `json:"jobs"`
}

// Reload is the outcome of reading the configuration again.
type Reload struct {
	// Applied is false where the files had errors, and the old configuration stays.
	Applied bool `json:"applied"`
	// Changes are sentences, one for each difference.
	Changes  []string  `json:"changes"`
	Problems []Problem `json:"problems"`
}

// Problem is a fault in a configuration file.
type Problem struct {
	// Severity is "error" or "warning".
	Severity string `json:"severity"`
	File     string `json:"file"`
	// Line is 0 where the problem is the whole file's.
	Line    int    `json:"line"`
	Message string `json:"message"`
}
