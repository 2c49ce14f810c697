package mqtt

import (
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// Error is the payload of ebroker/<cluster>/errors/<provider>.
type Error struct {
	// ID is unique. Delivery is at least once, so use it to drop repeats.
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	// Provider is "scheduler" or "ebrokerd" for an error of no provider's.
	Provider   string          `json:"provider"`
	TemplateID string          `json:"templateId"`
	InstanceID string          `json:"instanceId"`
	Class      providers.Class `json:"class"`
	// Code is the cloud's own, where the error came from a cloud.
	Code    string `json:"code"`
	Message string `json:"message"`
	// RetryAt is when what failed will be tried again, if that is known.
	RetryAt *time.Time `json:"retryAt"`
	// Count is how often it has happened. Repeats are counted, not published.
	Count int `json:"count"`
	// Console is the end of the boot output of a host that did not join. It is
	// never published: the daemon's socket gives it to those who may steer.
	Console string `json:"console,omitempty"`
}

// Public is the error as anyone may see it. Boot output can hold any secret, so
// in its place the message says who can read it.
func (e Error) Public() Error {
	if e.Console != "" {
		e.Console = ""
		e.Message += "; its boot output is shown only to root, the daemon's user and EBROKERD_ADMIN_GROUP, by `ebadmin rc error`"
	}
	return e
}

// Host is the payload of ebroker/<cluster>/hosts/<provider>/<instance>.
type Host struct {
	Name       string `json:"name"`
	Address    string `json:"address"`
	InstanceID string `json:"instanceId"`
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId"`
	Account    string `json:"account"`
	// State is launching, booting, allocated, draining, returning or done.
	State string `json:"state"`
	// ProviderStatus is the cloud's own word for the instance's state.
	ProviderStatus string    `json:"providerStatus"`
	UpdatedAt      time.Time `json:"updatedAt"`
	// Reason says why the host is on its way back.
	Reason        string `json:"reason,omitempty"`
	PublicName    string `json:"publicName,omitempty"`
	PublicAddress string `json:"publicAddress,omitempty"`
}
