package lsf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// ownHosts says which jobs each host would take. We cannot tell for sure which hosts are
// borrowed, so it speaks for all of them, and the broker ignores that for its own.
type ownHosts struct {
	*hostLists
	// marks are Boolean attributes of our own making, one for each bsub -m.
	marks map[string]string
	// attributes are each host's beyond those of lshosts -w, by its place.
	attributes map[int][]templates.Attribute
}

func newOwnHosts(l *hostLists) *ownHosts {
	return &ownHosts{hostLists: l, marks: map[string]string{}, attributes: map[int][]templates.Attribute{}}
}

// mark is a select[] for the hosts of a bsub -m.
func (o *ownHosts) mark(askedHosts string) string {
	if askedHosts != "" && o.marks[askedHosts] == "" {
		name := fmt.Sprint("asked_hosts_", len(o.marks)+1)
		o.marks[askedHosts] = name
		for i := range o.asked(askedHosts).listed.All() {
			o.attributes[i] = append(o.attributes[i], templates.Attribute{Name: name, Kind: templates.Boolean, Number: 1})
		}
	}
	return o.marks[askedHosts]
}

// describe sets what each host serves.
func (o *ownHosts) describe(jobs *jobSummary) {
	o.addStatics()
	o.addNames(jobs)
	queues, services := o.activeQueues(jobs), map[string]*scheduler.Service{}
	for i := range o.hosts {
		h := &o.hosts[i]
		if !takesJobs(h) {
			continue
		}
		m := o.machines[key(h.Name)]
		if gpus, shown := o.gpus[key(h.Name)]; shown && !o.borrowed.Has(i) {
			h.GPUs = &gpus
		}
		served := slices.DeleteFunc(slices.Clone(queues), func(q string) bool { return !o.ofQueue(q).listed.Has(i) })
		alike := strings.Join(append([]string{m.hostType, m.model, m.flags}, served...), "\n")
		if len(o.attributes[i]) > 0 {
			alike += fmt.Sprint(o.attributes[i])
		}
		if services[alike] == nil {
			services[alike] = &scheduler.Service{Queues: served, Attributes: append(m.attributes(), o.attributes[i]...)}
		}
		h.Serves = services[alike]
	}
}

func (o *ownHosts) activeQueues(jobs *jobSummary) []string {
	names := map[string]bool{}
	for _, q := range o.LSF.Queues {
		names[q.Name] = true
	}
	for _, q := range o.Queues {
		names[q.Name] = true
	}
	for r := range jobs.classes {
		names[r.queue] = true
	}
	for name := range o.queueRows {
		names[name] = true
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return o.queueRows[name].inactive })
}

// addStatics gives the hosts that are not borrowed their values from lshosts -s.
func (o *ownHosts) addStatics() {
	for _, row := range o.statics {
		a := templates.Attribute{Name: row.name, Kind: templates.String, Text: row.value}
		if x, err := strconv.ParseFloat(row.value, 64); err == nil && limit(row.value) >= 0 {
			a = templates.Attribute{Name: row.name, Kind: templates.Numeric, Number: x}
		}
		if row.name == "instanceid" || value(row.value) == "" {
			continue
		}
		for i := range o.placesOf(row).All() {
			o.attributes[i] = append(o.attributes[i], a)
		}
	}
}

// placesOf are the hosts of a row of lshosts -s or bhosts -s.
func (l *hostLists) placesOf(row resource) resreq.Set {
	if row.everywhere() {
		return l.all
	}
	places := l.newSet()
	for _, host := range row.hosts {
		if i, listed := l.place(host); listed {
			places.Add(i)
		}
	}
	return places
}

// addNames gives hname only to the hosts that some job names, or no two would be alike.
func (o *ownHosts) addNames(jobs *jobSummary) {
	named := map[int]string{}
	for _, k := range jobs.wanting {
		for selection := range k.selections() {
			if !strings.Contains(selection, "hname") {
				continue
			}
			for _, c := range resreq.Conditions(selection) {
				if i, listed := o.place(c.Word); listed && c.Word != "" && c.Names[0] == "hname" {
					named[i] = cmp.Or(named[i], c.Word)
				}
			}
		}
	}
	for i, name := range named {
		o.attributes[i] = append(o.attributes[i], templates.Attribute{Name: "hname", Kind: templates.String, Text: name})
	}
}

func (m machine) attributes() []templates.Attribute {
	all := []templates.Attribute{{Name: "type", Kind: templates.String, Text: m.hostType}, {Name: "model", Kind: templates.String, Text: m.model}}
	for flag := range strings.FieldsSeq(m.flags) {
		name, exclusive := strings.CutPrefix(flag, "!")
		all = append(all, templates.Attribute{Name: name, Kind: templates.Boolean, Number: 1, Exclusive: exclusive})
	}
	return all
}
