package sizing

import (
	"slices"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// Reported says whether LSF's files give a new host a resource of which no template
// knows the value, such as a load index of the site's own.
func Reported(cfg *config.Config, name string) bool {
	r := cfg.LSF.Resource(name)
	switch {
	case r == nil || cfg.HasAttribute(name):
		return false
	case len(r.Locations) == 0:
		return r.Dynamic()
	}
	return slices.ContainsFunc(cfg.Templates, func(t *templates.Template) bool {
		return cfg.LSF.MappedToNewHost(r, cfg.NameStart(t)) != lsfmodel.No
	})
}

// Assume takes each condition on an unknown resource to go the job's way.
func Assume(selection string, unknown func(name string) bool) string {
	return resreq.Rewrite(selection, func(c resreq.Condition) string {
		if slices.ContainsFunc(c.Names, unknown) {
			return resreq.Truth(c.Wanted)
		}
		return ""
	})
}
