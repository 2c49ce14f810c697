package lsf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// findOpenHosts holds the fences against what each open host reports, unless the cluster's file lists it.
func (c *cluster) findOpenHosts(w *fenceWatch, f *facts, found map[string]scheduler.Trespass) {
	if len(w.fenced) == 0 {
		return
	}
	values := map[string]map[string]string{}
	for _, row := range f.statics {
		for _, host := range row.hosts {
			if values[key(host)] == nil {
				values[key(host)] = map[string]string{}
			}
			if v := value(row.value); v != "" {
				values[key(host)][row.name] = v
			}
		}
	}
	reachedBy := map[string]string{}
	for _, h := range f.hosts {
		m, known := f.machines[key(h.Name)]
		if !known || h.Status != scheduler.OK || c.policy.staticHosts[shortName(h.Name)] {
			continue
		}
		host := fence.Host{Name: h.Name, Flags: lsfconf.List(strings.ReplaceAll(m.flags, "!", "")), Values: values[key(h.Name)]}
		report := fmt.Sprint(host)
		queue, judged := w.reachedBy[report]
		if !judged {
			if i := slices.IndexFunc(w.fenced, func(q fence.Queue) bool { return w.survey.Reaches(q, host) }); i >= 0 {
				queue = w.fenced[i].Name
			}
		}
		reachedBy[report] = queue
		if queue == "" {
			continue
		}
		t := found[h.Name]
		t.Barred = "waits until queue " + queue + " is kept off the borrowed host " + h.Name + "; `ebadmin rc error` says how"
		t.Open = scheduler.Notice{Code: "HostUnfenced", Message: fmt.Sprintf(
			"queue %.60q does not borrow, and its fence does not keep it off the borrowed host %s, whose Booleans are (%.100s), so no host is bought. "+
				"Close that host with badmin hclose, or have it report what the fence names, or fence the queue by a HOSTS of your own hosts", queue, h.Name, m.flags)}
		found[h.Name] = t
	}
	w.reachedBy = reachedBy
}
