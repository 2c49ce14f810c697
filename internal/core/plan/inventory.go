package plan

import (
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// bin is one host that jobs are placed on: in the cluster, on its way, or
// bought by this plan.
type bin struct {
	template int
	// room is its place in the stock, or bought.
	room  int
	stage fleet.Stage
	// since orders the empty bins that are on their way.
	since time.Time
	site  *site
	free  space
	// hostSlots is the most slots that one copy may take. A weighted template's
	// bin may arrive as several instances, so this can be less than its size.
	hostSlots int
	// empty says that nothing runs on it or is placed on it.
	empty bool
	// at is its place on its shelf.
	at int
	// trial is the last that used it.
	trial int

	// last is the last need placed on it, and copies counts all that were.
	last   *need
	copies int
	// These are for a bin that is bought. pinned says that it must be at its
	// site, widest is the most slots that one copy has on it, and gang is the
	// first trial that used it together with others.
	pinned       bool
	widest, gang int
}

// bought is the room of a bin that is not in the stock.
const bought = -1

func (b *bin) summary() summary {
	if b.free.slots <= 0 {
		return summary{}
	}
	return summary{space{min(b.free.slots, b.hostSlots), b.free.mem, b.free.gpus}, b.site.bit}
}

// site is where the hosts of one job may be: one location of one provider.
// Hosts whose location is not known share a site with their template's only.
type site struct {
	siteKey
	bit uint64
	// stocked are the templates that have had bins here.
	stocked resreq.Set
}

type siteKey struct {
	provider, location string
	// template counts only where there is no location.
	template int
}

// inventory is the bins of one account.
type inventory struct {
	// near are in the cluster, and coming are the rest.
	near, coming floor
	sites        map[siteKey]*site
	// located are the sites that have a location, and adrift the templates of the rest.
	located []*site
	adrift  resreq.Set
}

// floor keeps bins that are in use apart from empty ones, which are the only
// ones for an exclusive job and the last resort for any other.
type floor struct{ used, empty rack }

func newInventory(m *menu) inventory {
	newRack := func() rack { return rack{shelves: make([]*shelf, len(m.templates)), stocked: m.index.NewSet()} }
	return inventory{near: floor{newRack(), newRack()}, coming: floor{newRack(), newRack()}, sites: map[siteKey]*site{}, adrift: m.index.NewSet()}
}

// site finds where a template's host at a location is.
func (v *inventory) site(m *menu, template int, location string) *site {
	key := siteKey{provider: m.templates[template].Provider, location: location}
	if location == "" {
		key.template = template
	}
	s := v.sites[key]
	if s == nil {
		s = &site{siteKey: key, bit: 1, stocked: m.index.NewSet()}
		v.sites[key] = s
		if location == "" {
			v.adrift.Add(template)
		} else {
			s.bit, v.located = 2<<(len(v.located)%63), append(v.located, s)
		}
	}
	return s
}

func (v *inventory) rackOf(b *bin) *rack {
	f := &v.near
	if b.stage == fleet.Coming {
		f = &v.coming
	}
	if b.empty {
		return &f.empty
	}
	return &f.used
}

// add puts a bin last on its shelf.
func (v *inventory) add(b *bin) {
	k := v.rackOf(b)
	if k.shelves[b.template] == nil {
		k.shelves[b.template] = &shelf{}
	}
	s := k.shelves[b.template]
	b.at = len(s.bins)
	s.push(b)
	b.site.stocked.Add(b.template)
	k.restock(b.template)
	k.allowFor(b)
}

// withdraw undoes the last add of a bin's shelf.
func (v *inventory) withdraw(b *bin) {
	k := v.rackOf(b)
	k.shelves[b.template].pop()
	k.restock(b.template)
}

// show sets what a bin's shelf says of it.
func (v *inventory) show(b *bin, s summary) {
	k := v.rackOf(b)
	k.shelves[b.template].set(b.at, s)
	k.restock(b.template)
	k.allowFor(b)
}

// unpack makes the bins of the rooms of accounts that have demand.
func (r *round) unpack() {
	byName := make(map[string]*account, len(r.accounts))
	for _, a := range r.accounts {
		byName[a.name] = a
	}
	total := 0
	for i := range r.stock.Rooms {
		total += r.stock.Rooms[i].Hosts
	}
	if len(byName) > 0 {
		r.stocked = make([]bin, 0, total)
	}
	// A shelf gives its first bin, so those that are open go on it first.
	for _, late := range []bool{false, true} {
		for i := range r.stock.Rooms {
			room := &r.stock.Rooms[i]
			a := byName[room.Account]
			if a == nil || room.Full || room.Template < 0 || (room.Stage != fleet.Open) != late {
				continue
			}
			b := bin{
				template: room.Template, room: i, stage: room.Stage, site: a.site(r.menu, room.Template, room.Location),
				free:  spaceOf(room.Shape).less(space{room.Used.Slots, room.Used.MemMB, room.Used.GPUs}, 1),
				empty: room.Used == templates.Shape{}, hostSlots: room.Shape.Slots,
			}
			b.free.mem, b.free.gpus = max(b.free.mem, 0), max(b.free.gpus, 0)
			if room.Stage == fleet.Coming {
				b.since = room.Bought
				if t := r.menu.templates[room.Template]; t.Weighted {
					b.hostSlots = largestHost(t, t.Pools)
				}
			}
			for range room.Hosts {
				r.stocked = append(r.stocked, b)
				a.add(&r.stocked[len(r.stocked)-1])
			}
		}
	}
}
