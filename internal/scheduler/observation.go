package scheduler

import "time"

// Observation is one reading of a cluster. It is not changed once returned.
type Observation struct {
	// Jobs are the pending ones, most urgent first.
	Jobs Jobs `json:"jobs"`
	// Hosts are all of the cluster's, borrowed or not.
	Hosts []Host `json:"hosts"`
	// Resolved says that each job's Select already includes its queue's RES_REQ.
	Resolved bool `json:"-"`
}

// Job is a pending job, or several alike. Count and Slots are at least 1.
type Job struct {
	ID string `json:"id"`
	// Count is the array elements that could start.
	Count int    `json:"count,omitempty"`
	Queue string `json:"queue,omitempty"`
	// User is who submitted it, where the scheduler says.
	User string `json:"user,omitempty"`
	// Account is whose hosts the job may use: accounts do not share borrowed hosts.
	// Empty means the queue's, else "default".
	Account string `json:"account,omitempty"`

	Slots int `json:"slots,omitempty"`
	// SlotsPerHost is 0 where the slots may spread over hosts of any size.
	SlotsPerHost int `json:"slotsPerHost,omitempty"`
	// MemMB is per slot. HostMemMB is needed once on each host, on top of it.
	MemMB     int `json:"memMB,omitempty"`
	HostMemMB int `json:"hostMemMB,omitempty"`
	// GPUs is per host.
	GPUs      int  `json:"gpus,omitempty"`
	Exclusive bool `json:"exclusive,omitempty"`
	// Select is the inside of an LSF select[], over the templates' attributes.
	Select string `json:"select,omitempty"`
	// Same names the attributes, joined by ":", that all of its hosts share.
	Same string `json:"same,omitempty"`

	PendingSince time.Time `json:"pendingSince,omitzero"`
	// Blocked says why a new host would not start the job. It is then no
	// demand, and is listed only so that the reason can be shown.
	Blocked string `json:"blocked,omitempty"`
	// Reason is the scheduler's own for why it pends, on one line. It is only shown.
	Reason string `json:"reason,omitempty"`
}

// Status says whether a host takes jobs.
type Status string

// The statuses.
const (
	OK          Status = "ok"          // it takes jobs when it has room; a full host is OK
	Closed      Status = "closed"      // it is reachable, and no new job can start on it
	Unavailable Status = "unavailable" // the scheduler cannot reach it
)

// Host is a host as the scheduler sees it.
type Host struct {
	Name       string `json:"name"`
	Address    string `json:"address,omitempty"`
	InstanceID string `json:"instanceId,omitempty"`
	Status     Status `json:"status"`
	// Detail is the scheduler's own word for the status, such as "closed_Full".
	Detail string `json:"detail,omitempty"`
	// Reason is what whoever closed the host gave as the reason, on one line.
	Reason string `json:"reason,omitempty"`

	// Slots is 0 where the scheduler does not say.
	Slots     int `json:"slots"`
	UsedSlots int `json:"usedSlots"`
	// Jobs counts the jobs on the host, suspended ones too.
	Jobs int `json:"jobs"`
	// Exclusive says that a job has the host to itself.
	Exclusive bool `json:"exclusive,omitempty"`

	// These are nil where the scheduler does not say.
	MemMB     *int `json:"memMB,omitempty"`
	UsedMemMB *int `json:"usedMemMB,omitempty"`
	GPUs      *int `json:"gpus,omitempty"`
	UsedGPUs  *int `json:"usedGpus,omitempty"`
}

// Busy reports whether anything runs on the host.
func (h *Host) Busy() bool { return h.Jobs > 0 || h.UsedSlots > 0 }
