package render

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/scheduler/lsf/fence"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// fence gives each queue and application the RES_REQ that keeps its jobs off
// the borrowed hosts that are not meant for them.
func (r *renderer) fence() {
	if r.Site == nil {
		return
	}
	site := r.renderedSite()
	survey := fence.New(site, fence.SeemsClassic(site))
	queues, applications := r.batch("lsb.queues"), r.batch("lsb.applications")
	for _, s := range queues.all("Queue") {
		q := fence.Queue{Name: value(s, "QUEUE_NAME"), Hosts: lsfmodel.ParseList(value(s, "HOSTS")), ResReq: value(s, "RES_REQ")}
		mended, err := survey.Mend(q)
		r.require(queues, s, mended, err)
	}
	for i, s := range applications.all("Application") {
		mended, err := survey.MendApplication(site.Applications[i])
		r.require(applications, s, mended, err)
	}
}

func (r *renderer) batch(name string) *document {
	return r.documents[batchTemplates+"/configdir/"+name]
}

func value(s *lsfconf.Section, key string) string {
	found, _ := s.Settings.Get(key)
	return found.Value
}

// keyAndValue captures what stands before a setting's value, and any comment after it.
var keyAndValue = regexp.MustCompile(`^([^=]*=[ \t]*)[^#]*?([ \t]*#.*)?\s*$`)

// require sets a section's RES_REQ, or says why it cannot.
func (r *renderer) require(d *document, s *lsfconf.Section, requirement string, err error) {
	old, present := s.Settings.Get("RES_REQ")
	switch {
	case err != nil:
		r.warnf("%s:%d: this section gets no fence: %v", d.name, s.Line, err)
	case requirement == old.Value:
	case s.EndLine == 0 || d.varies(s):
		r.warnf("%s:%d: this section is left as it is, since it has no end, or #if or #INCLUDE may decide where its jobs run; "+
			"`ebrokerd check` says what it needs", d.name, s.Line)
	case present:
		m := keyAndValue.FindStringSubmatch(strings.ReplaceAll(d.take(old.Line-1), "\\\n", " "))
		if m == nil {
			m = []string{"", fence.Line(""), ""}
		}
		d.lines[old.Line-1] = m[1] + requirement + m[2] + "\n"
	default:
		d.lines[s.EndLine-1] = fence.Line(requirement) + "\n" + d.lines[s.EndLine-1]
	}
}

var (
	directive  = regexp.MustCompile(`(?i)^\s*#(if\b.*time|endif|include\s*")`)
	placingKey = regexp.MustCompile(`(?i)^\s*(HOSTS|RES_REQ|RC_HOSTS|RC_ACCOUNT)\s*=`)
)

// varies reports whether a directive may give a section other keys for placing jobs than it seems to have.
func (d *document) varies(s *lsfconf.Section) bool {
	depth := 0
	return slices.ContainsFunc(d.lines[s.Line:s.EndLine-1], func(line string) bool {
		m := directive.FindStringSubmatch(strings.ToLower(line))
		switch {
		case m == nil:
			return depth > 0 && placingKey.MatchString(line)
		case m[1] == "endif":
			depth--
		case strings.HasPrefix(m[1], "if"):
			depth++
		default:
			return true
		}
		return false
	})
}

// renderedSite is the site with what the templates say in place of its own files,
// since the output need not be the site.
func (r *renderer) renderedSite() *config.Config {
	site := *r.Site
	if d := r.batch("lsb.queues"); d != nil {
		site.Queues, site.OtherQueues = nil, nil
		for _, s := range d.all("Queue") {
			site.Queues = append(site.Queues, queueOf(s))
		}
	}
	if d := r.batch("lsb.applications"); d != nil {
		site.Applications = nil
		for _, s := range d.all("Application") {
			site.Applications = append(site.Applications, config.Application{Name: value(s, "NAME"), Account: value(s, "RC_ACCOUNT"), ResReq: value(s, "RES_REQ")})
		}
	}
	for _, s := range r.batch("lsb.params").all("Parameters") {
		site.Accounts.ByUser = site.Accounts.ByUser || strings.EqualFold(value(s, "ENABLE_RC_ACCOUNT_REQUEST_BY_USER"), "Y")
		site.Accounts.PerProject = site.Accounts.PerProject || strings.EqualFold(value(s, "DEFAULT_RC_ACCOUNT_PER_PROJECT"), "Y")
	}
	site.Scheduler.DynamicHosts = site.Scheduler.DynamicHosts || r.conf(Master).setting("LSF_DYNAMIC_HOST_WAIT_TIME") != ""
	site.LSF = r.renderedModel()
	return &site
}

func queueOf(s *lsfconf.Section) config.Queue {
	q := config.Queue{Name: value(s, "QUEUE_NAME"), Hosts: lsfconf.List(value(s, "RC_HOSTS")), Account: value(s, "RC_ACCOUNT")}
	if q.Account == "" {
		q.Account = config.DefaultAccount
	}
	switch strings.ToLower(strings.Join(q.Hosts, " ")) {
	case lsfmodel.None:
		q.Hosts = nil
	case lsfmodel.All:
		q.Hosts = []string{lsfmodel.All}
	}
	return q
}

// renderedModel has the templates' hosts, groups and resources before the site's, so that they win.
func (r *renderer) renderedModel() lsfmodel.Cluster {
	var model lsfmodel.Cluster
	for table, row := range r.documents[clusterTemplate].rows("Host") {
		model.Hosts = append(model.Hosts, lsfmodel.Host{Name: row.Fields[0], Resources: resourcesOf(table, row)})
	}
	for table, row := range r.batch("lsb.hosts").rows("HostGroup") {
		model.HostGroups = append(model.HostGroups, lsfmodel.HostGroup{Name: row.Fields[0], Members: lsfmodel.ParseList(table.Field(row, "GROUP_MEMBER"))})
	}
	own := r.Site.LSF
	model.Hosts, model.HostGroups = append(model.Hosts, own.Hosts...), append(model.HostGroups, own.HostGroups...)
	model.HostGroupsLost, model.Resources = own.HostGroupsLost, slices.Clone(own.Resources)
	for _, name := range r.declared {
		if !slices.ContainsFunc(model.Resources, func(res lsfmodel.Resource) bool { return res.Name == name }) {
			model.Resources = append(model.Resources, lsfmodel.Resource{Name: name})
		}
	}
	return model
}
