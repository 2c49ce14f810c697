package providers

import (
	"time"

	"github.com/ebroker-project/ebroker/templates"
)

// Instance is a machine as its cloud describes it. Name and addresses may be
// empty at first.
type Instance struct {
	// ID is the identity that the machine learns from its metadata service:
	// the instance ID on AWS, the numeric ID on Google Cloud, the vmId on Azure.
	ID string `json:"id"`
	// Ref is how the cloud's API addresses the machine, where that is not by
	// ID. A scheduler may report it in place of the ID.
	Ref string `json:"ref,omitempty"`

	Name          string `json:"name,omitempty"`
	Address       string `json:"address,omitempty"`
	PublicName    string `json:"publicName,omitempty"`
	PublicAddress string `json:"publicAddress,omitempty"`

	State State `json:"state"`
	// Status is the cloud's own word for the state.
	Status     string    `json:"status,omitempty"`
	LaunchedAt time.Time `json:"launchedAt,omitzero"`

	// Ownership is read back from the tags, exactly as the Launch gave it.
	Ownership Ownership `json:"ownership"`

	// Pool is where the instance came from. In a weighted template, its Weight
	// is the host's slots.
	Pool templates.Pool `json:"pool,omitzero"`
	Zone string         `json:"zone,omitempty"`
	// Shape is set where it differs from the template's, as in a fleet of
	// several types. A zero field keeps the template's value.
	Shape templates.Shape `json:"shape,omitzero"`

	// ReclaimAt is when the cloud has said that it will take the machine back.
	ReclaimAt time.Time `json:"reclaimAt,omitzero"`
	// Ailing says why no new job should start here: a failed status check, or
	// maintenance to come.
	Ailing string `json:"ailing,omitempty"`
	// Impaired says that the cloud's own checks find the machine not working now.
	// It is a witness for ending a host under its jobs, so maintenance to come, or
	// a failure of something beside the machine, does not set it.
	Impaired bool `json:"impaired,omitempty"`
	// Fault says why the machine failed, stopped or ended, where the cloud
	// tells and it was not at our request. Pre-emption has class Reclaimed.
	Fault *Error `json:"-"`
}

// State is an instance's state in terms that all clouds share.
type State string

// The states of an instance.
const (
	// Starting covers all of provisioning, even where a cloud shows the
	// machine as stopped on the way, and a repair that it will come back from.
	Starting State = "starting"
	Running  State = "running"
	// Stopped is a machine that failed, or stopped once provisioned. It runs
	// no job and still has to be terminated.
	Stopped State = "stopped"
	// Ending is a machine that is being deleted.
	Ending State = "ending"
	// Gone is a machine that has been deleted and is still listed.
	Gone State = "gone"
)

// Ownership ties an instance to the launch that made it. Providers keep it in
// tags named "ebroker-cluster", "ebroker-provider" and so on.
type Ownership struct {
	Cluster  string `json:"cluster"`
	Provider string `json:"provider"`
	Template string `json:"template"`
	Account  string `json:"account"`
	// Launch is the launch's token: a UUID in lower case, new for each launch.
	Launch string `json:"launch"`
	// Owner identifies the daemon's state folder, in lower-case letters,
	// digits and hyphens.
	Owner string `json:"owner"`
}

// The keys of the ownership tags. They are valid on every cloud.
const (
	TagCluster  = "ebroker-cluster"
	TagProvider = "ebroker-provider"
	TagTemplate = "ebroker-template"
	TagAccount  = "ebroker-account"
	TagLaunch   = "ebroker-launch"
	TagOwner    = "ebroker-owner"
)

// Tags gives the ownership as tags, with values not yet fitted to any cloud.
func (o Ownership) Tags() []templates.Pair {
	return []templates.Pair{
		{Key: TagCluster, Value: o.Cluster},
		{Key: TagProvider, Value: o.Provider},
		{Key: TagTemplate, Value: o.Template},
		{Key: TagAccount, Value: o.Account},
		{Key: TagLaunch, Value: o.Launch},
		{Key: TagOwner, Value: o.Owner},
	}
}

// ReadOwnership is the reverse of [Ownership.Tags]. tag gives a tag's value.
func ReadOwnership(tag func(key string) string) Ownership {
	return Ownership{
		Cluster:  tag(TagCluster),
		Provider: tag(TagProvider),
		Template: tag(TagTemplate),
		Account:  tag(TagAccount),
		Launch:   tag(TagLaunch),
		Owner:    tag(TagOwner),
	}
}
