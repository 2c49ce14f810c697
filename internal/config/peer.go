package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// ComparePeer compares the files of two clusters that forward jobs to each other.
// Neither needs providers, and no name server is asked. The files in dir are named
// as [Load] names them, and the peer's in full. Faults within a single file are
// reported only for the peer, since Load reports those in dir.
func ComparePeer(dir, peerDir string) Problems {
	r := &report{}
	local := readSide(r, dir)
	if local.Dir != "" {
		r.problems = nil
	}
	peer := readSide(r, peerDir)
	if local.Dir != "" && peer.Dir != "" {
		compareSides(local, peer)
	}
	return r.close(local.Dir, peer.Dir)
}

// side is one of two clusters.
type side struct {
	*loader
	queueNames []string
	queues     []keywords
}

func readSide(r *report, dir string) side {
	s := side{loader: newLoader(r, dir, Options{})}
	if s.Dir != "" {
		s.readCluster()
		s.locateBatchFiles()
		s.queueNames, s.queues = s.namedSections("lsb.queues", "Queue", "QUEUE_NAME")
	}
	return s
}

func compareSides(local, peer side) {
	complete := true
	for _, s := range []side{local, peer} {
		if s.shared.file == "" {
			s.in(filepath.Join(s.Dir, "lsf.shared")).errorf("the file is missing, and both clusters need the same one")
			complete = false
		}
	}
	if complete {
		compareShared(local.shared, peer.shared)
	}
	for _, pair := range [][2]side{{local, peer}, {peer, local}} {
		switch s, other := pair[0], pair[1]; {
		case s.Cluster == "":
			s.settings.own.errorf("the cluster has no name; set EBROKERD_CLUSTER here, or provide lsf.cluster.<name>")
		case s.Cluster == other.Cluster:
			peer.settings.own.errorf("both clusters are called %.60q; each needs a name of its own", s.Cluster)
		case other.Cluster != "":
			s.checkKnownTo(other)
			s.checkForwardingTo(other)
		}
	}
}

// item is a row or a keyword of lsf.shared, in a form that can be compared.
type item struct {
	place
	section, name, value string
}

// items leaves out what LSF does not compare: order, layout and descriptions.
func (f sectionFile) items() map[string]item {
	items := map[string]item{}
	for _, s := range f.sections {
		add := func(at place, name, value string) {
			items[strings.ToLower(s.Name)+" "+name] = item{at, s.Name, name, value}
		}
		for _, setting := range s.Settings {
			add(f.at(setting.File, setting.Line), setting.Key, strings.Join(strings.Fields(setting.Value), " "))
		}
		for _, r := range s.Rows {
			var values []string
			for _, column := range slices.Sorted(slices.Values(s.Columns[1:])) {
				if words := strings.Fields(s.Field(r, column)); len(words) > 0 && column != "DESCRIPTION" {
					values = append(values, column+"="+strings.Join(words, " "))
				}
			}
			add(f.at(r.File, r.Line), r.Fields[0], strings.Join(values, ", "))
		}
	}
	return items
}

func compareShared(local, peer sectionFile) {
	ours, theirs := local.items(), peer.items()
	for _, id := range slices.Sorted(maps.Keys(ours)) {
		our := ours[id]
		if their, ok := theirs[id]; !ok {
			our.errorf("section %s has %.60q, and the peer's lsf.shared does not; both clusters need the same file", our.section, our.name)
		} else if !strings.EqualFold(our.value, their.value) {
			our.errorf("section %s has %.60q with %.200q, and line %d of the peer's lsf.shared has %.200q; both clusters need the same file",
				our.section, our.name, our.value, their.line, their.value)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(theirs)) {
		if _, ok := ours[id]; !ok {
			their := theirs[id]
			their.errorf("section %s has %.60q, and the local lsf.shared does not; both clusters need the same file", their.section, their.name)
		}
	}
}

// managementHosts are those of LSF_MASTER_LIST, else those marked "mg", else
// the first, which is where LSF looks too.
func (s side) managementHosts() []row {
	list := s.settings.get("LSF_MASTER_LIST")
	var hosts []row
	for _, name := range lsfconf.List(list.value) {
		hosts = append(hosts, row{place: list.place, name: name})
	}
	if len(hosts) > 0 {
		return hosts
	}
	members := s.members.rows("Host")
	for _, host := range members {
		if containsFold(lsfconf.List(host.field("RESOURCES")), "mg") {
			hosts = append(hosts, host)
		}
	}
	if len(hosts) > 0 {
		return hosts
	}
	return members[:min(len(members), 1)]
}

// checkKnownTo sees that the other cluster can find this one's management hosts.
func (s side) checkKnownTo(other side) {
	var named []string
	if entry, ok := findRow(other.shared.rows("Cluster"), s.Cluster); ok {
		named = lsfconf.List(entry.field("SERVERS"))
	} else if other.shared.file != "" {
		other.shared.errorf("section Cluster does not list %.60q", s.Cluster)
	}
	for _, host := range other.readSections(lsfPath{path: other.find(other.baseFolders(), clusterFile+s.Cluster)}, ofCluster).rows("Host") {
		named = append(named, host.name)
	}
	hostsFile := other.in(filepath.Join(other.Dir, "hosts"))
	addressed, hasFile := hostsFile.hostNames()

	hosts := s.managementHosts()
	if len(hosts) == 0 {
		s.settings.lsf.warnf("neither LSF_MASTER_LIST nor %s%s names a management host, so none was checked", clusterFile, s.Cluster)
	}
	for _, host := range hosts {
		same := func(name string) bool { return hostlist.SameHost(name, host.name) }
		switch {
		case slices.ContainsFunc(addressed, same):
		case !slices.ContainsFunc(named, same):
			host.errorf("management host %.60q is not known to cluster %s; add it to this cluster's Servers in lsf.shared, and its address to %s or to DNS",
				host.name, other.Cluster, hostsFile.file)
		case hasFile:
			host.warnf("management host %.60q is not in %s, so cluster %s can find it only by DNS", host.name, hostsFile.file, other.Cluster)
		}
	}
}

// hostNames reads a file like /etc/hosts.
func (p place) hostNames() (names []string, found bool) {
	data, found := p.read()
	text, err := lsfconf.Text(data)
	if err != nil {
		p.errorf("%v", err)
	}
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			names = append(names, fields[1:]...)
		}
	}
	return names, found
}

// cutRemote reads "[queue@]cluster[+preference]". The queue may be empty.
func cutRemote(entry string) (queue, cluster string) {
	entry, _, _ = strings.Cut(entry, "+")
	if queue, cluster, ok := strings.Cut(entry, "@"); ok {
		return queue, cluster
	}
	return "", entry
}

// checkForwardingTo sees that the other cluster takes what this one sends.
func (s side) checkForwardingTo(other side) {
	for i, k := range s.queues {
		sends := k.get("SNDJOBS_TO")
		for _, entry := range lsfconf.List(sends.value) {
			queue, cluster := cutRemote(entry)
			queue = cmp.Or(queue, s.queueNames[i])
			_, listed := findRow(s.shared.rows("Cluster"), cluster)
			target := slices.Index(other.queueNames, queue)
			switch {
			case cluster != other.Cluster:
				if !listed || strings.EqualFold(cluster, other.Cluster) {
					sends.errorf("SNDJOBS_TO names the cluster %.60q, which lsf.shared does not list; the peer is %q", cluster, other.Cluster)
				}
			case target < 0:
				sends.errorf("SNDJOBS_TO names the queue %.60q, which cluster %s does not have", queue, other.Cluster)
			case !receives(other.queues[target].get("RCVJOBS_FROM"), s.queueNames[i], s.Cluster):
				sends.errorf("SNDJOBS_TO names %s, but that queue's RCVJOBS_FROM does not name %s; add it in %s", entry, s.Cluster, other.queues[target].file)
			}
		}
	}
}

// receives reports whether RCVJOBS_FROM admits a queue of a cluster.
func receives(from setting, queue, cluster string) bool {
	entries := lsfconf.List(from.value)
	return !slices.Contains(entries, "~"+cluster) && slices.ContainsFunc(entries, func(entry string) bool {
		q, c := cutRemote(entry)
		return (q == "" || q == queue) && (c == cluster || strings.EqualFold(c, "allclusters"))
	})
}
