package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// The fields that say what a job asks for.
const (
	fieldPartitions = iota
	fieldTotals
	fieldGuessedNodes
	fieldTasks
	fieldCPUsPerTask
	fieldTasksPerNode
	fieldCPUsPerNode
	fieldSockets
	fieldMemory
	fieldTmp
	fieldGresPerNode
	fieldGresPerJob
	fieldGresPerTask
	fieldGresPerSocket
	fieldCPUsPerGres
	fieldMemPerGres
	fieldNamedNodes
	fieldReservation
	fieldLicences
	fieldConstraint
	requestFields
)

var requestFieldNames = [requestFields]string{
	"Partition", "tres-alloc", "NumNodes", "NumTasks", "cpus-per-task", "NTPerNode", "MinCpus", "Sockets",
	"MinMemory", "MinTmpDisk", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket",
	"cpus-per-tres", "mem-per-tres", "ReqNodes", "Reservation", "Licenses", "Feature",
}

// request is what jobs that are alike ask for.
type request struct {
	// Job lacks what differs between them.
	scheduler.Job
	// spread, if set, is the job to go by unless it was submitted with -N1.
	spread   *scheduler.Job
	licences []licence
	tier     int
	borrows  bool
}

type licence struct {
	name  string
	count int
	// lacking is the reason of a job that cannot have so many.
	lacking string
}

// requestReader turns what jobs ask for into requests, given the partitions and
// nodes of one observation.
type requestReader struct {
	cfg        *config.Config
	catalog    *catalog
	partitions map[string]partition
	// reach says which templates' hosts join each partition, where not all do.
	reach map[string]condition
	// memoryCounts says that a job's memory is kept from the others on its node.
	memoryCounts  bool
	exclusiveWord string
	// hasOwn says that some node of the site's own may be room for jobs.
	hasOwn bool

	known map[string]*request
}

func (c *cluster) newRequestReader(s settings, partitions map[string]partition, nodes []*node) *requestReader {
	m := &requestReader{
		cfg: c.cfg, catalog: c.catalog, partitions: partitions, reach: c.catalog.reach(partitions, nodes),
		memoryCounts: s.mentions("SelectTypeParameters", "memory"), exclusiveWord: "NO", known: map[string]*request{},
		hasOwn: slices.ContainsFunc(nodes, (*node).isRoom),
	}
	if s.since(exclusiveFieldSince) {
		m.exclusiveWord = "NODE"
	}
	return m
}

// request reads each text once, however many jobs have it.
func (m *requestReader) request(text string) *request {
	const remembered = 1 << 14
	if r := m.known[text]; r != nil {
		return r
	}
	text = strings.Clone(text)
	r := &request{Job: scheduler.Job{Slots: 1}}
	if f := strings.Split(text, fieldEnd); len(f) != requestFields {
		r.Blocked = unreadable(errors.New("it has the wrong number of fields"))
	} else if err := m.fill(r, f); err != nil {
		r.Blocked = err.Error()
	}
	if len(m.known) < remembered {
		m.known[text] = r
	}
	return r
}

// fill returns the reason, if any, why a new host would not start the job.
func (m *requestReader) fill(r *request, f []string) error {
	for i := range f {
		f[i] = emptyIfUnset(f[i])
	}
	r.Queue = m.choosePartition(f[fieldPartitions])
	p := m.partitions[r.Queue]
	r.tier, r.borrows = p.tier, m.borrows(r.Queue)

	size, sizeErr := parseSize(f)
	wanted, same, constraintErr := parseConstraint(f[fieldConstraint], m.catalog.feature)
	var licenceErr error
	r.licences, licenceErr = parseLicences(f[fieldLicences])
	if err := cmp.Or(sizeErr, constraintErr, licenceErr); err != nil {
		return errors.New(unreadable(err))
	}
	wanted = m.reach[r.Queue].and(wanted).and(m.catalog.gpuModel(size.gpuType))
	switch {
	case !p.startsJobs():
		return fmt.Errorf("its partition, %.40s, is %s", r.Queue, cmp.Or(p.state, "unknown"))
	case f[fieldNamedNodes] != "":
		return fmt.Errorf("it names its nodes (%.80s)", f[fieldNamedNodes])
	case f[fieldReservation] != "":
		return fmt.Errorf("it runs in reservation %.80s, which has its own nodes", f[fieldReservation])
	case size.tmp:
		return errors.New("it asks for temporary disk space, which borrowed hosts do not declare")
	case size.otherGres != "":
		return fmt.Errorf("it asks for the generic resource %.40q, and borrowed hosts have only gpu", size.otherGres)
	case wanted.never != "":
		return errors.New(wanted.never)
	}

	r.Select, r.Same = wanted.text, same
	if m.hasOwn {
		r.OwnSelect = ownSelection(f[fieldConstraint], size.gpuType)
		r.OtherQueues = strings.Join(slices.DeleteFunc(commaList(f[fieldPartitions]), func(name string) bool { return name == r.Queue }), ",")
	}
	size.nodes = max(size.nodes, p.minNodes)
	shapes := m.catalog.shapes(r.Select)
	whole, spread := size.layOut(shapes)
	if p.maxNodes > 0 && whole.hosts() > p.maxNodes {
		return fmt.Errorf("it needs %d nodes, and partition %.40s allows a job %d", whole.hosts(), r.Queue, p.maxNodes)
	}
	if spread != nil {
		r.spread = new(m.shaped(r.Job, size, *spread))
	}
	r.Job = m.shaped(r.Job, size, whole)
	return nil
}

func (m *requestReader) shaped(j scheduler.Job, s size, l layout) scheduler.Job {
	j.Slots, j.SlotsPerHost, j.GPUs = l.slots, l.perHost, l.gpus
	perSlot, perHost := s.memory(l)
	switch {
	case m.memoryCounts:
		// To ask for no memory is to ask for all of a node's.
		j.MemMB, j.HostMemMB, j.Exclusive = perSlot, perHost, perSlot+perHost == 0
	case perSlot+perHost > 0:
		enough := condition{text: fmt.Sprintf("mem>=%d", perHost+perSlot*max(l.perHost, 1))}
		j.Select = condition{text: j.Select}.and(enough).text
		if j.OwnSelect != "" {
			j.OwnSelect = condition{text: j.OwnSelect}.and(enough).text
		}
	}
	return j
}

// choosePartition takes the first of a job's that new hosts could serve.
func (m *requestReader) choosePartition(list string) string {
	names := strings.Split(list, ",")
	return names[max(0, slices.IndexFunc(names, func(name string) bool {
		return m.borrows(name) && m.partitions[name].state == "UP" && m.reach[name].never == ""
	}))]
}

func (m *requestReader) borrows(partition string) bool {
	return len(m.cfg.Queue(partition).Hosts) > 0
}

// parseLicences reads "vcs:2,matlab@server". Of alternatives, it takes the first.
func parseLicences(list string) (all []licence, err error) {
	list, _, _ = strings.Cut(list, "|")
	for _, item := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' }) {
		l := licence{name: item, count: 1}
		if i := strings.IndexAny(item, ":="); i >= 0 {
			l.name = item[:i]
			if l.count, err = count(item[i+1:]); err != nil {
				return nil, fmt.Errorf("licence %.40q: %w", l.name, err)
			}
		}
		if i := slices.IndexFunc(all, func(o licence) bool { return o.name == l.name }); i >= 0 {
			all[i].count += l.count
		} else if l.count > 0 {
			all = append(all, l)
		}
	}
	for i, l := range all {
		all[i].lacking = fmt.Sprintf("it needs %d of licence %.40s, and those are in use or go to jobs ahead of it", l.count, l.name)
	}
	return all, nil
}
