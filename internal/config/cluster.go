package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/templates"
)

// sectionFile is one of LSF's files of sections. It is empty if the file is absent.
type sectionFile struct {
	place
	source   lsfPath
	sections []*lsfconf.Section
}

// row is a line of a table, whose first column is its name.
type row struct {
	place
	name  string
	field func(column string) string
}

// rows gives those of every table with the name.
func (f sectionFile) rows(section string) []row {
	var rows []row
	for _, s := range f.sections {
		if s.Is(section) {
			for _, r := range s.Rows {
				rows = append(rows, row{f.at(r.File, r.Line), r.Fields[0], func(column string) string { return s.Field(r, column) }})
			}
		}
	}
	return rows
}

func findRow(rows []row, name string) (row, bool) {
	i := slices.IndexFunc(rows, func(r row) bool { return strings.EqualFold(r.name, name) })
	if i < 0 {
		return row{}, false
	}
	return rows[i], true
}

const clusterFile = "lsf.cluster."

var (
	// A name is a folder of lsbatch and a word of LSF's files.
	clusterName = regexp.MustCompile(`^[^\s/\pC.][^\s/\pC]*$`)
	backupName  = regexp.MustCompile(`(?i)(~|\.(bak|backup|old|orig|save|swp|tmp|rpm\w+|dpkg-\w+)\d*)$`)
)

// readCluster settles the cluster's name, and reads the files that describe it.
func (l *loader) readCluster() {
	named := l.settings.get("EBROKERD_CLUSTER")
	if named.set() && !clusterName.MatchString(named.value) {
		named.errorf("%s is %.60q, but a cluster's name has no spaces or slashes, and does not start with a dot", named.key, named.value)
		return
	}
	l.Cluster = named.value
	if l.Dir == "" {
		return
	}
	l.shared = l.readSections(lsfPath{path: l.find(l.baseFolders(), "lsf.shared")}, ofCluster)
	if l.Cluster == "" {
		l.Cluster = l.clusterOfFiles()
	}
	if l.Cluster != "" {
		l.members = l.readSections(l.locate(clusterFile+l.Cluster, l.baseFolders(), ""), ofCluster)
	}
}

// clusterOfFiles takes the name from lsf.cluster.<name>, ignoring backups and the
// files of peer clusters.
func (l *loader) clusterOfFiles() string {
	var names []string
	for _, dir := range l.baseFolders() {
		if len(names) == 0 {
			names = l.clustersIn(dir)
		}
	}
	clusters := l.shared.rows("Cluster")
	for _, likely := range []func(string) bool{
		func(name string) bool { _, listed := findRow(clusters, name); return listed },
		func(name string) bool { return l.present(filepath.Join(l.batchRoot(), name)) },
	} {
		if slices.ContainsFunc(names, likely) {
			names = slices.DeleteFunc(names, func(name string) bool { return !likely(name) })
		}
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return names[0]
	}
	l.in(filepath.Join(l.Dir, clusterFile+names[1])).errorf("the folder has files for several clusters (%s); set EBROKERD_CLUSTER to this one's name", strings.Join(names, ", "))
	return ""
}

func (l *loader) clustersIn(dir string) []string {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed names no cluster
	var names []string
	for _, e := range entries {
		name, ok := strings.CutPrefix(e.Name(), clusterFile)
		if ok && clusterName.MatchString(name) && !backupName.MatchString(name) && l.present(filepath.Join(dir, e.Name())) {
			names = append(names, name)
		}
	}
	return names
}

// checkResources compares the templates' attributes with lsf.shared, since LSF
// refuses a job that asks for a resource which is not declared there.
func (l *loader) checkResources() {
	declared := l.shared.rows("Resource")
	if len(declared) == 0 || l.Scheduler.Kind != LSF {
		return
	}
	checked := map[templates.Attribute]bool{}
	for _, a := range l.attributes {
		id := templates.Attribute{Name: strings.ToLower(a.Name), Kind: a.Kind}
		if checked[id] || id.Name == "ngpus" || lsfconf.BuiltIn(id.Name) {
			continue
		}
		checked[id] = true
		switch r, ok := findRow(declared, a.Name); {
		case !ok:
			a.warnf("attribute %.60q is not in the Resource section of lsf.shared, so no job can ask for it", a.Name)
		case r.field("TYPE") != "" && !strings.EqualFold(r.field("TYPE"), string(a.Kind)):
			a.warnf("attribute %.60q is %s here, and %.60s on %s", a.Name, a.Kind, r.field("TYPE"), a.cite(r.place))
		}
	}
}
