package takeover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/plugin/status"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
)

// folder is what IBM's connector, and our plug-in, have left for a daemon.
type folder struct {
	cfg *config.Config
	// requests are by the provider that is to look for their machines.
	requests map[string][]filed
	// owners are the owner IDs of our plug-in.
	owners map[string]bool
	// unread tell of files that cannot be read, and gaps of other hosts that may be left running.
	unread, gaps []string
}

// filed is a request with the name of its file.
type filed struct {
	request
	file string
}

func readFolder(cfg *config.Config) *folder {
	f := &folder{cfg: cfg, requests: map[string][]filed{}, owners: map[string]bool{}}
	if cfg.Connector.Dir == "" {
		return f
	}
	f.readPlugins()
	entries, err := os.ReadDir(cfg.Connector.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.unreadable(err)
	}
	var names []string
	for _, e := range entries {
		if name := strings.TrimSuffix(strings.TrimSuffix(e.Name(), ".backup"), ".bkp"); strings.HasSuffix(name, fileSuffix) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	known := map[scriptproto.Text]bool{}
	for _, name := range names {
		for _, m := range f.readRequests(name) {
			known[Fold(m.ID)], known[label(m.Name)] = true, true
		}
	}
	if len(entries) > 0 {
		f.readHosts(known)
	}
	return f
}

// concerns reports whether a provider may have hosts to take over.
func (f *folder) concerns(provider string) bool { return len(f.requests[provider])+len(f.owners) > 0 }

func (f *folder) gapf(format string, args ...any) {
	f.gaps = append(f.gaps, fmt.Sprintf(format, args...))
}

func (f *folder) unreadable(err error) {
	f.unread = append(f.unread, err.Error()+"; any host that only it has is not taken over. Mend it or move it away, and run `ebadmin rc reload`")
}

// readRequests shares out the requests of one plug-in's file, and gives all their machines.
func (f *folder) readRequests(name string) (all []Machine) {
	path := filepath.Join(f.cfg.Connector.Dir, name)
	state, err := readFile(path)
	if err != nil {
		f.unreadable(err)
	} else if state.bypassed != nil {
		f.gapf("%v; its copy is read in its place, and may lack the newest hosts", state.bypassed)
	}
	var left []string
	for _, r := range state.Requests {
		all = append(all, r.Machines...)
		takers := f.takers(name, string(r.Template))
		for i, m := range r.Machines {
			r.Machines[i].Shared = len(takers) > 1
			if takers == nil && !saysEnded(m.Status) {
				left = append(left, cmp.Or(string(m.ID), m.Name))
			}
		}
		for _, p := range takers {
			f.requests[p.Name] = append(f.requests[p.Name], filed{r, name})
		}
		if r.filling() && !slices.ContainsFunc(takers, runsScripts) {
			f.gapf("%s does not name the instances of request %.80s, which was under way; look for them in the cloud", path, r.ID)
		}
	}
	if left != nil {
		f.gapf("%s has %s, and no provider in hostProviders.json to take them over", path, some(left))
	}
	return all
}

// filling reports whether a request may have made instances that its file has no ID for.
func (r *request) filling() bool {
	recent := time.Since(time.UnixMilli(int64(r.Time))) < 24*time.Hour
	return recent && (len(r.Machines) == 0 || slices.ContainsFunc(r.Machines, func(m Machine) bool { return m.ID == "" && m.Result != scriptproto.Fail }))
}

// takers are the providers that a request may have been made to. The shared
// file does not say which, so there the template decides and then the cloud.
func (f *folder) takers(file, template string) (list []*config.Provider) {
	for _, p := range f.cfg.Providers {
		switch {
		case p.Settings == nil:
		case p.Name+fileSuffix == file:
			list = slices.Insert(list, 0, p)
		case file == sharedFile && strings.HasPrefix(p.Type, "awsProv"):
			list = append(list, p)
		}
	}
	having := map[string]bool{}
	for _, t := range f.cfg.Templates {
		having[t.Provider] = having[t.Provider] || t.ID == template
	}
	if slices.ContainsFunc(list, func(p *config.Provider) bool { return having[p.Name] }) {
		list = slices.DeleteFunc(list, func(p *config.Provider) bool { return !having[p.Name] })
	}
	if slices.ContainsFunc(list, runsScripts) {
		return list[:1] // scripts cannot be asked whether they have an instance
	}
	return list
}

func runsScripts(p *config.Provider) bool {
	_, scripts := p.Settings.(config.ScriptSettings)
	return scripts
}

// daemonFile is the state of IBM's daemon. Only its first three keys are known; the others are guesses.
type daemonFile struct {
	Hosts []struct {
		Name         string           `json:"name"`
		State        scriptproto.Text `json:"state"`
		MachineState scriptproto.Text `json:"machineState"`

		ID       scriptproto.Text `json:"machineId"`
		Provider scriptproto.Text `json:"providerName"`
		Template scriptproto.Text `json:"templateId"`
		Account  string           `json:"rcAccount"`
	} `json:"hosts"`
}

// readHosts adds the hosts of IBM's daemon whose IDs and labels no plug-in's file has.
func (f *folder) readHosts(known map[scriptproto.Text]bool) {
	const name = "hosts.json"
	path := filepath.Join(f.cfg.Connector.Dir, name)
	state, writtenAt, err := decode[daemonFile](path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			f.unreadable(err)
		}
		return
	}
	var left []string
	for _, h := range state.Hosts {
		if known[cmp.Or(Fold(h.ID), label(h.Name))] || saysEnded(string(h.State)) || saysEnded(string(h.MachineState)) {
			continue
		}
		p := f.cfg.Provider(string(h.Provider))
		if h.Provider == "" && len(f.cfg.Providers) == 1 {
			p = f.cfg.Providers[0]
		}
		if h.ID == "" || p == nil || p.Settings == nil || runsScripts(p) {
			left = append(left, cmp.Or(h.Name, string(h.ID)))
			continue
		}
		r := request{ID: h.ID, Template: h.Template, Account: h.Account, Machines: make([]Machine, 1)}
		r.Machines[0].Host = scriptproto.Host{Name: h.Name, ID: h.ID}
		r.complete(writtenAt)
		f.requests[p.Name] = append(f.requests[p.Name], filed{r, name})
	}
	// Our plug-in's hosts are in no file of IBM's plug-ins.
	if left != nil && len(f.owners) == 0 {
		f.gapf("%s has %s that no plug-in's file has. They are not taken over, so end them in the cloud once they are empty", path, some(left))
	}
}

// readPlugins learns the owner IDs by which our plug-in's hosts are found.
func (f *folder) readPlugins() {
	dirs, err := status.Providers(f.cfg.Connector.PluginFolders)
	if err != nil {
		f.unreadable(err)
	}
	for _, dir := range dirs {
		i := slices.IndexFunc(f.cfg.Providers, func(p *config.Provider) bool { return config.FolderName(p.Name) == filepath.Base(dir) })
		if i >= 0 && runsScripts(f.cfg.Providers[i]) {
			continue // the daemon itself may be running the plug-in
		}
		owner, err := store.ReadOwner(dir)
		if err != nil {
			f.unreadable(err)
		} else if owner != "" {
			f.owners[owner] = true
		}
		last, _ := status.Read(dir) // with none, nothing is known to be amiss
		var live []string
		for _, h := range last.View.Instances {
			if !saysEnded(h.State) {
				live = append(live, h.InstanceID)
			}
		}
		switch {
		case live == nil:
		case i < 0:
			f.gapf("%s has %s, and no provider in hostProviders.json to take them over", dir, some(live))
		case last.Info.Cluster != f.cfg.Cluster:
			f.gapf("%s has %s tagged for cluster %s, which are not found under the name %s; set EBROKERD_CLUSTER", dir, some(live), last.Info.Cluster, f.cfg.Cluster)
		}
	}
}

// label is a host's name as it is compared: without its domain.
func label(name string) scriptproto.Text {
	first, _, _ := strings.Cut(strings.ToLower(name), ".")
	return scriptproto.Text(first)
}

// some reads as in "7 hosts (a, b, c, d, e, ...)".
func some(hosts []string) string {
	const most = 5
	shown := slices.Clone(hosts[:min(len(hosts), most)])
	if len(hosts) > most {
		shown = append(shown, "...")
	}
	if len(hosts) == 1 {
		return fmt.Sprintf("1 host (%.200s)", hosts[0])
	}
	return fmt.Sprintf("%d hosts (%.1000s)", len(hosts), strings.Join(shown, ", "))
}
