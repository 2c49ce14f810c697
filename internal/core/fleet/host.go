package fleet

import (
	"cmp"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// State is a stage of a host's life.
type State string

// The states, in order. Only Allocated and Draining lead to each other.
const (
	// Launching has no Host record: it is a launch's share that is still to come.
	Launching State = "launching"
	Booting   State = "booting"
	Allocated State = "allocated"
	Draining  State = "draining"
	Returning State = "returning"
	Done      State = "done"
)

// Cause is why a host is on its way back.
type Cause string

// The causes of a return.
const (
	Idle       Cause = "idle"
	Incomplete Cause = "incomplete" // the rest of its job's hosts cannot be had
	Abnormal   Cause = "abnormal"   // the scheduler cannot reach it
	TooOld     Cause = "too-old"
	Oversized  Cause = "oversized"
	Useless    Cause = "useless" // the scheduler starts no job on it
	Ailing     Cause = "ailing"
	AskedBack  Cause = "asked-back"
	OverBudget Cause = "over-budget"
	Unprepared Cause = "unprepared" // its pre-provisioning hook failed
	TimedOut   Cause = "timed-out"
	Reclaimed  Cause = "reclaimed" // the cloud has given notice
	Lost       Cause = "lost"      // it stopped or ended, and not at our request
)

// yields reports whether a drain with this cause gives way to work.
func (c Cause) yields() bool { return c == Idle || c == Incomplete }

// Host is the record of one borrowed instance.
type Host struct {
	Provider   string             `json:"provider"`
	Instance   providers.Instance `json:"instance"`
	TemplateID string             `json:"templateId"`
	// Version is empty for an adopted host whose template is not known.
	Version string          `json:"version,omitempty"`
	Account string          `json:"account"`
	Shape   templates.Shape `json:"shape"`
	Price   *float64        `json:"price,omitempty"`
	// Request is the ID of the request that it was bought for, if any.
	Request string `json:"request,omitempty"`
	// Name is the scheduler's for the host once it has joined, and ours before.
	Name string `json:"name,omitempty"`

	State  State  `json:"state"`
	Cause  Cause  `json:"cause,omitempty"`
	Reason string `json:"reason,omitempty"`

	LaunchedAt time.Time `json:"launchedAt"`
	// BootingAt is when provHostTimeOut began to run.
	BootingAt time.Time `json:"bootingAt"`
	JoinedAt  time.Time `json:"joinedAt,omitzero"`
	// IdleSince is zero while the host was last seen with a job.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// UpdatedAt is the last change of State, or of the instance before it was Done.
	UpdatedAt time.Time `json:"updatedAt"`
	// EvictAt is when its jobs are to be requeued. Zero means never.
	EvictAt time.Time `json:"evictAt,omitzero"`
	// KeepUntil spares it from every timer.
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	// ReturnAt is set where its pre-provisioning hook has failed.
	ReturnAt time.Time `json:"returnAt,omitzero"`

	// BookedTo is where the ledger's last stint of it ends. Busy is when it has
	// worked since, besides from BusySince on.
	BookedTo  time.Time     `json:"bookedTo,omitzero"`
	Busy      []ledger.Span `json:"busy,omitempty"`
	BusySince time.Time     `json:"busySince,omitzero"`

	// Seen says that a snapshot has listed it.
	Seen bool `json:"seen,omitempty"`
	// Gang says that it was bought for a job that needs several hosts.
	Gang bool `json:"gang,omitempty"`
	// Inherited says that all we have seen of it is an unreachable entry which a
	// dead host may have left under its name.
	Inherited bool `json:"inherited,omitempty"`
	// Worked says that it has been seen with a job.
	Worked bool `json:"worked,omitempty"`
	// Closure says that we have closed it, or are about to. On an Allocated
	// host it means that the closure is still to be undone.
	Closure bool `json:"closure,omitempty"`
	// Terminated says that the cloud has accepted its end, and not shown otherwise since.
	Terminated bool `json:"terminated,omitempty"`
	// Autopsy says that its console is to be read, and its time-out reported.
	Autopsy  bool `json:"autopsy,omitempty"`
	Admitted bool `json:"admitted,omitempty"`
	Requeued bool `json:"requeued,omitempty"`
	Removed  bool `json:"removed,omitempty"`
	// Prepared and Released say that its hooks have been run.
	Prepared bool `json:"prepared,omitempty"`
	Released bool `json:"released,omitempty"`
}

// Key is unique among hosts.
func (h *Host) Key() string { return h.Provider + "/" + h.Instance.ID }

// host is a record with what is known of it in this run. All the rest can be
// lost at any moment, at the price of a repeated call or a restarted timer.
type host struct {
	*Host
	cloud    *cloud
	template *version // nil if unknown
	launch   *launch  // nil once the launch is forgotten
	// dirty says that the record is this step's own, from [Fleet.edit].
	dirty bool
	// restless says that it is in Fleet.restless.
	restless bool
	// adopted says that it may have joined before we knew of it.
	adopted bool

	// listedIn is the last snapshot that showed it, and absences counts the
	// snapshots since then that speak for its being gone.
	listedIn, absences int
	terminate          attempt
	// terminatedIn is the snapshot under way when the cloud accepted a
	// terminate. It counts only if Terminated is set.
	terminatedIn int
	autopsy      bool // the console is being read
	hooking      bool // a hook is being run

	// entry is its line in the latest observation, or nil.
	entry *scheduler.Host
	// matched is its line in the observation that is being taken in, and nil otherwise.
	matched *scheduler.Host
	// displaced says that it has no entry, and another's has its name.
	displaced bool
	// doubted says that it has no entry, and an unmatched one that has jobs or takes them could be it.
	doubted bool
	act     attempt
	// admittedAt is when the scheduler took its admission, if that was in this run.
	admittedAt time.Time
	// closed says that the scheduler has confirmed our closure, and stands.
	closed bool
	// changedIn is the observation under way when we last changed the host or
	// learnt of its end. Only later ones say anything about it.
	changedIn int
	// openedIn is the observation under way when we last opened it.
	openedIn int

	// condemned says that the latest observation would have it returned, and
	// reprieved that another must say so too.
	condemned, reprieved bool
	// short says that it has been reported for having less than its template says.
	short bool

	stocked roomNumber
	// These say since when something has held without a break.
	abnormalSince, offeredSince, oversizedSince, steadySince time.Time
	// warned says that the soft limit has been reported since abnormalSince.
	warned bool
	// fed says that work has come to it since oversizedSince.
	fed bool
	// declined says that the scheduler leaves its free room unused.
	declined bool
}

// attempt is the progress of a call that is repeated until it works.
type attempt struct {
	inFlight bool
	failures int
	retryAt  time.Time
}

func (h *host) live() bool { return h.State != Done }

func (h *host) joined() bool { return !h.JoinedAt.IsZero() }

// busy is whether it was last seen with a job.
func (h *host) busy() bool {
	if h.entry != nil {
		return h.entry.Busy()
	}
	return h.joined() && h.IdleSince.IsZero()
}

func (h *host) reachable() bool { return h.entry != nil && h.entry.Status != scheduler.Unavailable }

// dead says that no job can be running on it, whatever the scheduler believes.
func (h *host) dead() bool { return h.State == Done || h.Cause == Lost }

// label is what messages call the host.
func (h *host) label() string { return cmp.Or(h.Name, h.Instance.ID) }

func (f *Fleet) addHost(h *host) {
	h.cloud = f.cloud(h.Provider)
	h.cloud.hosts[h.Instance.ID] = h
	h.template = f.templates.versions[h.Version]
	if l := f.byToken[h.Instance.Ownership.Launch]; l != nil {
		h.launch = l
		l.hosts = append(l.hosts, h)
	}
	f.hosts = append(f.hosts, h)
	f.index.add(h)
	f.stir(h)
}

func (f *Fleet) setState(h *host, s State) {
	f.edit(h)
	h.State, h.UpdatedAt = s, f.now
	h.act.failures, h.act.retryAt = 0, time.Time{}
	h.cloud.changedAt = f.now
	f.stale = true
}

// drain starts a host's return. A booting host has nothing to drain, and goes
// once an observation shows that it has not joined meanwhile.
func (f *Fleet) drain(h *host, cause Cause, reason string) {
	switch {
	case h.State == Booting:
		f.blame(h, cause, reason)
		f.lookAgain(h)
		f.setState(h, Returning)
	case h.State == Allocated:
		f.blame(h, cause, reason)
		h.closed = false
		f.lookAgain(h)
		f.setState(h, Draining)
	case h.State == Draining && h.outranked(cause):
		f.blame(h, cause, reason)
		f.stale = true
	}
}

// blame records why a host is on its way back.
func (f *Fleet) blame(h *host, cause Cause, reason string) {
	f.edit(h)
	h.Cause, h.Reason = cause, reason
}

// outranked reports whether a new cause replaces that of a draining host: one
// that could be called off gives way to one that cannot.
func (h *host) outranked(by Cause) bool {
	return by != h.Cause && !by.yields() && (h.Cause.yields() || h.Cause == Abnormal || (h.Cause == OverBudget && by != Abnormal) || by == Reclaimed)
}

// evict has the host's jobs requeued at a time, after which it is returned.
func (f *Fleet) evict(h *host, at time.Time) {
	if h.EvictAt.IsZero() || at.Before(h.EvictAt) {
		f.edit(h).EvictAt = at
	}
}

// reopen calls off a drain.
func (f *Fleet) reopen(h *host) {
	f.edit(h)
	h.Cause, h.Reason, h.EvictAt, h.Requeued = "", "", time.Time{}, false
	h.closed = false
	f.setState(h, Allocated)
}

// lookAgain discounts what observations have said of the host so far, and asks
// for another.
func (f *Fleet) lookAgain(h *host) {
	h.changedIn = f.cluster.begun
	f.cluster.soon = true
}

// confirmed reports whether the host's entry, or its lack of one, comes from
// the latest observation, begun after our last change to it.
func (f *Fleet) confirmed(h *host) bool {
	return f.cluster.healthy && f.cluster.read > h.changedIn && !h.act.inFlight
}

// drained reports whether the scheduler has shown that the host has no job and
// can get none. Nothing else allows a host that has joined to be terminated,
// short of an eviction.
func (f *Fleet) drained(h *host) bool {
	if h.entry == nil || h.entry.Busy() || !f.confirmed(h) {
		return false
	}
	if !h.Closure {
		return h.entry.Status == scheduler.Closed // by someone else
	}
	return h.closed && h.entry.Status != scheduler.OK
}
