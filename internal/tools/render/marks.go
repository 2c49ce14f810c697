package render

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// The placeholders, as the templates of Platform's cluster managers have them.
const (
	managersMark = "XXX_lsfmc_XXX"
	clusterMark  = "XXX_clustername_XXX"
)

// bareList is a setting that a list of several hosts would need quotes for.
var bareList = regexp.MustCompile(`^(\s*(?:export\s+)?\w+\s*=\s*)(` + managersMark + `)(\s*(?:#.*)?\s*)$`)

// fill replaces a document's placeholders, except in lines that are comments.
func (r *renderer) fill(d *document) []byte {
	for i, line := range d.lines {
		code, _, _ := strings.Cut(line, "#")
		if strings.Contains(code, managersMark) && len(r.Managers) == 0 {
			r.failf("%s:%d: %s stands for the management hosts; name them with --managers", d.name, i+1, managersMark)
			return nil
		}
	}
	typed := d.names("Host")
	for _, row := range d.rows("Host") {
		if row.Fields[0] == managersMark {
			r.repeatRow(d, row.Line-1, typed)
		}
	}
	marks := strings.NewReplacer(managersMark, strings.Join(r.Managers, " "), clusterMark, r.Cluster)
	var text []byte
	for line := range strings.Lines(strings.Join(d.lines, "")) {
		if len(r.Managers) > 1 && d.settings != nil {
			line = bareList.ReplaceAllString(line, `$1"$2"$3`)
		}
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			line = marks.Replace(line)
		}
		text = append(text, line...)
	}
	if d.strict && !readable(text) {
		r.failf("%s could not be read once it was filled in; see that no comment or backslash runs into an End or a placeholder's row", d.name)
	}
	return text
}

func readable(text []byte) bool {
	_, problems := lsfconf.ParseSections(text)
	return !slices.ContainsFunc(problems, problem.Problem.IsError)
}

// repeatRow makes one row for each management host that has none typed in.
func (r *renderer) repeatRow(d *document, first int, typed []string) {
	before, after, _ := strings.Cut(d.take(first), managersMark)
	rest := strings.TrimLeft(after, " ")
	for _, name := range r.Managers {
		if hasHost(typed, name) {
			continue
		}
		gap := after[:len(after)-len(rest)]
		if gap != "" { // the next column stays where it is
			gap = strings.Repeat(" ", max(len(managersMark)+len(gap)-len(name), 1))
		}
		d.lines[first] += before + name + gap + rest
	}
}

// hasHost allows for letter case, and for a domain that only one name has.
func hasHost(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return hostlist.SameHost(name, other) })
}

// listCluster sees that lsf.shared knows the cluster.
func (r *renderer) listCluster(shared *document) {
	if listed := shared.names("Cluster"); !slices.Contains(listed, r.Cluster) && !slices.Contains(listed, clusterMark) {
		shared.addRows("Cluster", "ClusterName", []cells{{"CLUSTERNAME": r.Cluster}})
		if len(listed) > 0 {
			r.warnf("%s lists %s and not %s, which is added; LSF needs an lsf.cluster file for each", shared.name, strings.Join(listed, ", "), r.Cluster)
		}
	}
}
