package replay

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Host is the life of one instance. It is paid for throughout its span.
type Host struct {
	Template *templates.Template
	Slots    int
	ledger.Span
	// Busy is how long it had a job.
	Busy time.Duration

	jobs      int
	busySince time.Time
}

// cloud stands for every provider. It never refuses, and does at once what it is asked.
type cloud struct {
	// hosts are all that there have been, in order of launch.
	hosts []*Host
	// listed has the instances of each provider, and running the hosts not yet returned.
	listed  map[string][]providers.Instance
	running map[string]*Host
	// unseen counts the ends that no snapshot has shown yet.
	unseen int
}

func newCloud() *cloud {
	return &cloud{listed: map[string][]providers.Instance{}, running: map[string]*Host{}}
}

func (c *cloud) launch(now time.Time, l providers.Launch) providers.Launched {
	pool, slots, each := l.Pools[0], l.Template.Shape.Slots, 1
	pool.Location = cmp.Or(pool.Location, "default")
	if l.Template.Weighted {
		slots = max(cmp.Or(pool.Weight, slots), 1)
		each = slots
	}
	var made []providers.Instance
	for left := l.Count; left > 0; left -= each {
		n := len(c.hosts)
		id := "h" + strconv.Itoa(n)
		host := &Host{Template: l.Template, Slots: slots, Span: ledger.Span{From: now}}
		c.hosts, c.running[id] = append(c.hosts, host), host
		made = append(made, providers.Instance{
			ID: id, Name: id, Address: netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}).String(),
			State: providers.Running, LaunchedAt: now, Ownership: l.Ownership, Pool: pool,
		})
	}
	c.listed[l.Template.Provider] = append(c.listed[l.Template.Provider], made...)
	return providers.Launched{Instances: made}
}

func (c *cloud) terminate(now time.Time, id string) {
	if host := c.running[id]; host != nil {
		host.To = now
		delete(c.running, id)
		c.unseen++
	}
}

// snapshot lists an instance that has ended in one snapshot only. The result is
// valid until the next call.
func (c *cloud) snapshot(provider string) providers.Snapshot {
	listed := slices.DeleteFunc(c.listed[provider], func(in providers.Instance) bool { return in.State == providers.Gone })
	for i := range listed {
		if c.running[listed[i].ID] == nil {
			listed[i].State = providers.Gone
			c.unseen--
		}
	}
	c.listed[provider] = listed
	return providers.Snapshot{Instances: listed}
}

// work notes that a job has come to a host, or with -1 left it.
func (c *cloud) work(now time.Time, id string, jobs int) {
	host := c.running[id]
	if host == nil {
		return
	}
	if host.jobs > 0 {
		host.Busy += now.Sub(host.busySince)
	}
	host.jobs, host.busySince = host.jobs+jobs, now
}

// finish gives the hosts to be paid for, given when the last job ended. A host that
// would never be returned is paid for until then. Hosts launched later are left out.
func (c *cloud) finish(end time.Time) []*Host {
	for _, host := range c.running {
		host.To = end
	}
	return slices.DeleteFunc(c.hosts, func(h *Host) bool { return h.From.After(end) })
}
