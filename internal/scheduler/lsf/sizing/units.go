package sizing

import (
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
)

const (
	quoted   = `'[^']*'|"[^"]*"`
	sized    = `(?:max)?(?:mem|swp|swap|tmp)`
	relation = `\s*(?:[<>=!]=|[<>=])\s*`
)

var (
	// sizeTerm matches a size on either side of a comparison, or in a rusage[]
	// list of phases. It matches quoted text too, so that this can be skipped.
	sizeTerm = regexp.MustCompile(`(?i)` + quoted + `|\b` + sized + relation + `(?:[\w.]+|\([\w. ]+\))|\b\d[\w.]*` + relation + sized + `\b`)
	word     = regexp.MustCompile(`[\w.]+`)
)

// Parse is [resreq.Parse], with each bare size taken to be in LSF_UNIT_FOR_LIMITS.
func Parse(cfg *config.Config, text string) (resreq.Ways, error) {
	return resreq.Parse(withUnits(cfg.Reservations, text))
}

func withUnits(r config.Reservations, text string) string {
	if r.Unit == "" {
		return text
	}
	return sizeTerm.ReplaceAllStringFunc(text, func(term string) string {
		if term[0] == '\'' || term[0] == '"' || (!r.TmpUnit && strings.Contains(strings.ToLower(term), "tmp")) {
			return term
		}
		return word.ReplaceAllStringFunc(term, func(w string) string {
			if strings.Trim(w, "0123456789.") == "" {
				return w + r.Unit
			}
			return w
		})
	})
}
