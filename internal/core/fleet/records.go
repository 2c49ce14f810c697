package fleet

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/templates"
)

// Records are what a store keeps. None is changed once handed over. Fields are in the order of their commit: no
// record depends on a later one, so any prefix of a commit is a valid state.
type Records struct {
	Providers []Provider
	// Templates are the versions that launches and hosts use. Each holds its
	// boot script, which is thereby stored once.
	Templates []*templates.Template
	Holds     []Hold
	Strikes   []Strikes
	Errors    []Error
	Spending  []Spending
	// Hosts precede the launch that is settled by them.
	Hosts    []*Host
	Launches []Launch
	// Control follows the launch that serves one of its requests.
	Control *Control
}

// Kind is a kind of record. The values are part of the store's format.
type Kind string

// The kinds, one for each field of Records.
const (
	ProviderKind Kind = "provider"
	TemplateKind Kind = "template"
	HoldKind     Kind = "hold"
	StrikesKind  Kind = "strikes"
	ErrorKind    Kind = "error"
	SpendingKind Kind = "spending"
	HostKind     Kind = "host"
	LaunchKind   Kind = "launch"
	ControlKind  Kind = "control"
)

// Ref names a record.
type Ref struct {
	Kind Kind
	Key  string
}

// Changes are the records that a step wrote, then those that it dropped.
type Changes struct {
	// Ledger is appended first, and never loaded with the records.
	Ledger []ledger.Stint
	Put    Records
	Drop   []Ref
}

// Empty reports whether there is nothing to commit.
func (c *Changes) Empty() bool {
	p := &c.Put
	return p.Control == nil && len(c.Ledger)+len(c.Drop)+len(p.Spending)+len(p.Providers)+len(p.Templates)+len(p.Holds)+
		len(p.Strikes)+len(p.Errors)+len(p.Hosts)+len(p.Launches) == 0
}

// Control is the state that belongs to no host: what administrators have asked
// for, and how far errors have been published.
type Control struct {
	LaunchesPaused bool `json:"launchesPaused,omitempty"`
	ReturnsPaused  bool `json:"returnsPaused,omitempty"`
	// Requests are for hosts that are still to be launched.
	Requests []Request `json:"requests,omitempty"`
	// Delivered is the Seq of the last error that the MQTT broker took.
	Delivered uint64 `json:"delivered,omitempty"`
	// Warned says until when each message about a budget is not to be repeated.
	// It is replaced, never changed.
	Warned map[string]time.Time `json:"warned,omitempty"`
}

// journal gathers one step's changes. Records are handed over when the step ends,
// so each is written once however often it changed.
type journal struct {
	providers []Provider
	templates []*templates.Template
	holds     map[string]*Hold
	strikes   map[string]*Strikes
	errors    []*Error
	spending  map[string]*Spending
	ledger    []ledger.Stint
	hosts     []*host
	launches  []*launch
	control   bool
	dropped   []Ref
}

func (j *journal) drop(kind Kind, key string) { j.dropped = append(j.dropped, Ref{kind, key}) }

// edit must precede any change to a host's record, and returns that record. The
// one from before this step is shared with the store and with readers.
func (f *Fleet) edit(h *host) *Host {
	if !h.dirty {
		h.Host, h.dirty = new(*h.Host), true
		f.journal.hosts = append(f.journal.hosts, h)
		f.stir(h)
	}
	return h.Host
}

func (f *Fleet) touchLaunch(l *launch) {
	f.stale = true
	if !l.dirty {
		l.dirty = true
		f.journal.launches = append(f.journal.launches, l)
	}
}

// note records that a small record was written or, if nil, dropped.
func note[T any](m *map[string]*T, key string, record *T) {
	if *m == nil {
		*m = map[string]*T{}
	}
	(*m)[key] = record
}

func (f *Fleet) flush() Changes {
	j := f.journal
	f.journal = journal{}
	c := Changes{Ledger: j.ledger, Put: Records{Providers: j.providers, Templates: j.templates}, Drop: j.dropped}
	c.Put.Holds = flushNoted(&c, HoldKind, j.holds)
	c.Put.Strikes = flushNoted(&c, StrikesKind, j.strikes)
	c.Put.Spending = flushNoted(&c, SpendingKind, j.spending)
	for _, e := range j.errors {
		f.errors.shown = nil
		c.Put.Errors = append(c.Put.Errors, *e)
	}
	for _, h := range j.hosts {
		h.dirty = false
		c.Put.Hosts = append(c.Put.Hosts, h.Host)
	}
	for _, l := range j.launches {
		l.dirty = false
		c.Put.Launches = append(c.Put.Launches, l.Launch)
	}
	if j.control {
		control := f.control
		control.Requests = append([]Request(nil), control.Requests...)
		c.Put.Control = &control
	}
	return c
}

func flushNoted[T any](c *Changes, kind Kind, noted map[string]*T) (put []T) {
	for key, record := range inOrder(noted) {
		if record == nil {
			c.Drop = append(c.Drop, Ref{kind, key})
		} else {
			put = append(put, *record)
		}
	}
	return put
}
