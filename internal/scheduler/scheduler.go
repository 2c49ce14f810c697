// Package scheduler is the contract between the broker and a batch system.
package scheduler

import (
	"context"
	"fmt"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Scheduler is a cluster's batch system. Its methods may be called
// concurrently, though never for one host, and return when their context ends.
type Scheduler interface {
	// Observe reads the whole cluster or fails: output that is cut short is an
	// error. Where it takes several readings, hosts are read before jobs, so
	// that a job which starts in between is not taken for unmet demand.
	Observe(ctx context.Context) (*Observation, error)

	// Act does one thing to a batch of borrowed hosts. It may be repeated
	// safely, and a host that the scheduler does not know needs no closing,
	// requeueing or removing. A [*PartialError] says that the rest succeeded.
	Act(ctx context.Context, verb Verb, hosts []Target) error
}

// Tender is a Scheduler that must be kept in step with the templates, whether
// or not any host is borrowed.
type Tender interface {
	// Tend is called at the start, after a reload and every LSB_RLA_UPDATE, and
	// again soon if it fails. A dry run never calls it.
	Tend(ctx context.Context) error
}

// Prover is a Scheduler that can try its set-up without changing anything.
type Prover interface {
	// Prove checks that we see every user's jobs and may close hosts, and that
	// the scheduler's own configuration lets borrowed hosts join and work.
	Prove(ctx context.Context) []providers.Finding
}

// Verb is something that a scheduler does to a host.
type Verb string

// The verbs.
const (
	Admit   Verb = "admit"   // the host is about to join
	Close   Verb = "close"   // start no new job on it
	Open    Verb = "open"    // undo Close
	Requeue Verb = "requeue" // send its jobs back to the queue
	Remove  Verb = "remove"  // its instance is gone
)

// Target is a borrowed host, as an action needs it.
type Target struct {
	// Name is the scheduler's own for the host, once it has listed it.
	Name       string `json:"name"`
	Address    string `json:"address"`
	InstanceID string `json:"instanceId"`
	Provider   string `json:"provider"`
	TemplateID string `json:"templateId"`
	Account    string `json:"account"`

	Shape templates.Shape `json:"-"`
	// Template is as at the host's launch. It is nil for an adopted host whose
	// template is not known.
	Template *templates.Template `json:"-"`
	// Rank is the template's place in the order of use, from 0. A scheduler
	// that can should fill hosts of low rank first.
	Rank int `json:"-"`
}

// PartialError is an action that failed for some hosts only.
type PartialError struct {
	// InstanceIDs are the hosts that it failed for.
	InstanceIDs []string
	Err         error
}

func (e *PartialError) Error() string {
	return fmt.Sprintf("failed for %d of the hosts: %v", len(e.InstanceIDs), e.Err)
}

func (e *PartialError) Unwrap() error { return e.Err }
