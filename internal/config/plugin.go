package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Plugin is the configuration of one call by IBM's daemon. It has one provider,
// and none of the queues, policies and hooks, which are that daemon's business.
type Plugin struct {
	// The provider's state folder is Daemon.StateDir.
	*Config
	// TemplatesFile is empty if there is none.
	TemplatesFile string
	// Spoiled are the errors of the templates that are left out.
	Spoiled []Spoiled
}

// Spoiled is an error in one template. The ID is empty where it has none.
type Spoiled struct {
	TemplateID string
	problem.Problem
}

// spoil confines to one template the errors among the problems from an index on, where
// that is wanted, and reports whether it has. The daemon has `check`, and refuses them.
func (l *loader) spoil(id string, from int) bool {
	problems := l.problems[from:]
	if l.spoiled == nil || !problems.HasErrors() {
		return false
	}
	for _, p := range problems {
		if p.IsError() {
			*l.spoiled = append(*l.spoiled, Spoiled{id, p})
		}
	}
	problems.errorsToWarnings()
	return true
}

// LoadPlugin reads what a provider's scripts are pointed at. Of the cluster's
// own files it needs none, and their faults are only warnings.
func LoadPlugin(s scriptproto.Site, o Options) (Plugin, Problems) {
	r := &report{}
	l := newLoader(r, cmp.Or(s.EnvDir, s.ConfDir), o)
	l.readCluster()
	if !l.settings.lookup("EBROKERD_CLUSTER").set() && clusterName.MatchString(s.Cluster) {
		l.Cluster = s.Cluster
	}
	if l.Cluster == "" {
		l.Cluster = LSF
		l.in("SCRIPT_OPTIONS").warnf("there is no -DclusterName, and no EBROKERD_CLUSTER, so instances are tagged for a cluster named %s", l.Cluster)
	}
	l.readSettings(forPlugin)
	l.Daemon.StateDir = filepath.Join(l.pluginFolders(s.DataDir)[0], FolderName(s.Name))
	site, entry := l.siteDefaults(), l.entryOf(s.Name)
	r.problems.errorsToWarnings()

	p := Plugin{Config: l.Config}
	l.spoiled = &p.Spoiled
	confDir, _ := filepath.Abs(s.ConfDir) // with no working folder, nothing is found
	confDirs := []string{filepath.Join(confDir, "conf"), confDir}
	drivers := slices.DeleteFunc(slices.Clone(o.Drivers), func(d providers.Driver) bool { return l.find(confDirs, d.TemplatesFile, d.ConfigFile) == "" })
	if len(drivers) == 0 {
		l.Providers = []*Provider{{Name: s.Name}}
		l.in(confDirs[0]).errorf("the folder has the files of no AWS, Google Cloud or Azure provider; check confPath")
		return p, r.close("", "")
	}
	driver := drivers[max(0, slices.IndexFunc(drivers, func(d providers.Driver) bool { return strings.EqualFold(d.Type, entry.scalar("type").value) }))]
	entry.force(map[string]string{"preProvPath": "", "postProvPath": "", "scriptOpption": "", "scriptOptions": s.Options})
	l.readProvider(entry, &providerEntry{Name: s.Name, Type: driver.Type, ConfPath: confDir, ScriptPath: s.ScriptDir}, site)
	slices.SortFunc(l.Templates, templates.Compare)
	p.TemplatesFile = l.find(confDirs, driver.TemplatesFile)
	return p, r.close("", "")
}

// entryOf is a provider's entry in hostProviders.json, or else an empty one.
func (l *loader) entryOf(name string) object {
	at := l.in(l.providersPath())
	if root, ok := at.readObject(); ok && root.node.Get("providers") != nil {
		for _, o := range at.entries(root.node.Get("providers").Items, "provider", "name") {
			if textOf(o.node.Get("name")) == name {
				return o
			}
		}
	}
	return l.in(providersFile).object(&lenientjson.Value{Kind: lenientjson.Object})
}

// PluginFolders are where the plug-in may have a state folder for each of its
// providers, going by the cluster's files in dir, which may be empty, and by
// the environment.
func PluginFolders(dir string, getenv func(string) string) []string {
	l := newLoader(&report{}, dir, Options{Getenv: getenv})
	l.readCluster()
	return slices.Compact(l.pluginFolders(l.dataDirs(getenv)...))
}

// Connector is where IBM's connector, and our plug-in beside it, have left their
// state. It is zero for a scheduler that neither can have served.
type Connector struct {
	// Dir is what IBM's daemon gave its plug-ins as PRO_DATA_DIR.
	Dir string
	// PluginFolders may each have a state folder for each of our plug-in's providers.
	PluginFolders []string
}

func (l *loader) findConnector() {
	if dirs := l.dataDirs(l.settings.getenv); len(dirs) > 0 && (l.Scheduler.Kind == LSF || l.Scheduler.Kind == Script) {
		l.Connector = Connector{dirs[0], slices.Compact(l.pluginFolders(dirs...))}
	}
}

// dataDirs are the folders that PRO_DATA_DIR may be, the likeliest first.
func (l *loader) dataDirs(getenv func(string) string) (dirs []string) {
	if dir := getenv("PRO_DATA_DIR"); dir != "" {
		dirs = append(dirs, dir)
	}
	if l.Dir != "" && l.Cluster != "" {
		top := cmp.Or(l.settings.get("LSF_TOP").path(), filepath.Dir(l.Dir))
		dirs = append(dirs, filepath.Join(cmp.Or(l.settings.get("LSB_SHAREDIR").path(), filepath.Join(top, "work")), l.Cluster, connectorDir))
	}
	return dirs
}

// pluginFolders has the one that is in use first.
func (l *loader) pluginFolders(dataDirs ...string) (folders []string) {
	if own := l.settings.get("EBROKERD_STATE_DIR"); own.set() {
		folders = append(folders, filepath.Join(own.path(), "plugin"))
	}
	for _, dir := range dataDirs {
		folders = append(folders, filepath.Join(dir, "ebroker"))
	}
	return folders
}

// FolderName makes any provider's name the name of one folder.
func FolderName(provider string) string {
	return strings.ReplaceAll(url.PathEscape(provider), ".", "%2E")
}
