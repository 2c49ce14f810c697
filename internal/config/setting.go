package config

import (
	"errors"
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// setting is the value that counts for a key, and where it was written. Its
// methods give the fallback where the value is empty or at fault.
type setting struct {
	place
	key, value string
}

func (s setting) set() bool { return s.value != "" }

func (s setting) text() string { return s.value }

// part is a piece of the value, to be read as the whole would be.
func (s setting) part(text string) setting {
	s.value = strings.TrimSpace(text)
	return s
}

// cut splits a value such as "10:60" in two.
func (s setting) cut() (first, second setting) {
	a, b, _ := strings.Cut(s.value, ":")
	return s.part(a), s.part(b)
}

// strictKeys are the settings whose defaults may not stand in for what a site meant.
var strictKeys = []string{
	// The default would lift a limit.
	"RC_MAX_REQUESTS", "LSB_RC_MAX_INSTANCES_PER_TEMPLATE", "LSB_RC_EXTERNAL_HOST_MAX_TTL", "RC_DEMAND_POLICY", "RC_ACCOUNT",
	// It could end a job, or run one again.
	"LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME", "RC_RECLAIM_ACTION",
	// It would lose sight of the instances.
	"EBROKERD_CLUSTER", "EBROKERD_STATE_DIR", "LSB_RLA_WORKDIR", "EBROKERD_ETCD_ENDPOINTS",
	// It would do without a password or TLS.
	"EBROKERD_WEB_CONFIG_FILE", "EBROKERD_MQTT_TLS", "EBROKERD_MQTT_CA_FILE", "EBROKERD_ETCD_CA_FILE",
}

// forKey is strict for one of strictKeys.
func (p place) forKey(key string) place {
	if slices.Contains(strictKeys, key) {
		return p.strict()
	}
	return p
}

// filled is s, or is empty, with a problem, if s holds a placeholder.
func (s setting) filled() setting {
	if s.forKey(s.key).unfilled(s.key, s.value) {
		s.value = ""
	}
	return s
}

// accepts reports err, if there is one.
func (s setting) accepts(err error) bool {
	if err != nil {
		s.errorf("%s: %v", s.key, err)
	}
	return err == nil
}

func (s setting) duration(unit, fallback time.Duration) time.Duration {
	if d, err := ParseDuration(s.value, unit); s.set() && s.accepts(err) {
		return d
	}
	return fallback
}

// period is a duration for which 0 makes no sense.
func (s setting) period(unit, fallback time.Duration) time.Duration {
	if d, err := ParseDuration(s.value, unit); err == nil && d == 0 {
		s.errorf("%s is 0; give a longer time, or remove it to use the default", s.key)
		return fallback
	}
	return s.duration(unit, fallback)
}

// maxCount bounds every count, so that products of two fit in 64 bits.
const maxCount = math.MaxInt32

func (s setting) number(least, most, fallback int) int {
	n, err := lenientjson.ParseInt(s.value)
	switch {
	case !s.set() || !s.accepts(err):
	case n < 0:
		s.errorf("%s is %d, and cannot be negative", s.key, n)
	case n < int64(least) || n > int64(most):
		s.errorf("%s is %d, but must be from %d to %d", s.key, n, least, most)
	default:
		return int(n)
	}
	return fallback
}

func (s setting) flag(fallback bool) bool {
	if b, err := lenientjson.ParseBool(s.value); s.set() && s.accepts(err) {
		return b
	}
	return fallback
}

// isOn is a flag that is off by default.
func (s setting) isOn() bool { return s.flag(false) }

// keyword gives one of the choices, which are in lower case, or "".
func (s setting) keyword(choices ...string) string {
	if word := strings.ToLower(s.value); word == "" || slices.Contains(choices, word) {
		return word
	}
	s.errorf("%s is %.60q, but must be one of: %s", s.key, s.value, strings.Join(choices, ", "))
	return ""
}

// path is absolute: a relative one is taken from the folder of the file that
// gives it, or from the working folder for a variable.
func (s setting) path() string {
	if !s.set() {
		return ""
	}
	path, err := filepath.Abs(under(filepath.Dir(s.file), s.value))
	s.accepts(err)
	return path
}

func (s setting) noEffect(why string) {
	if s.set() {
		s.warnf("%s has no effect: %s", s.key, why)
	}
}

// keywords are the KEY=value lines of a file or a section. The keys that we
// know are those that have been asked for, so there is no list to keep up.
type keywords struct {
	place
	lines lsfconf.Settings
	asked map[string]bool
}

func (p place) keywords(lines lsfconf.Settings) keywords {
	return keywords{p, lines, map[string]bool{}}
}

// lookup gives the last value of a key, and warns of the others.
func (k keywords) lookup(key string) (s setting, found bool) {
	k.asked[key] = true
	s = setting{k.place, key, ""}
	for _, l := range k.lines {
		if l.Key == key {
			if found {
				k.at(l.File, l.Line).duplicate(key, s.place)
			}
			s, found = setting{k.at(l.File, l.Line), key, l.Value}, true
		}
	}
	return s, found
}

func (k keywords) get(key string) setting {
	s, _ := k.lookup(key)
	return s.filled()
}

// connectorKey matches the keys that can only be meant for the connector.
var connectorKey = regexp.MustCompile(`^(EBROKERD?|MQTT|RC|LS[BF]_(RC|RLA|SLURM))_`)

// warnOfUnknownKeys warns of the keys that were never asked for. In a file that is
// LSF's too, it does so only for those that look like ours.
func (k keywords) warnOfUnknownKeys(allOurs bool) {
	known := slices.Sorted(maps.Keys(k.asked))
	for _, l := range k.lines {
		misspells := func(key string) bool {
			// LSF has many short keys that are alike.
			return len(l.Key) < 2*len(key) && levenshtein.ComputeDistance(key, l.Key) <= min(len(key)/7, 2)
		}
		if !k.asked[l.Key] && (allOurs || connectorKey.MatchString(l.Key) || slices.ContainsFunc(known, misspells)) {
			k.at(l.File, l.Line).forKey(lenientjson.Nearest(l.Key, known)).unknown(l.Key, known)
		}
	}
}

// sources are where the daemon's settings come from.
type sources struct {
	report *report
	forced map[string]string
	getenv func(string) string
	// The later of these files wins.
	params, lsf, own keywords
}

func (s *sources) lookup(key string) setting {
	winner := setting{s.own.place, key, ""}
	for _, file := range []keywords{s.params, s.lsf, s.own} {
		if found, ok := file.lookup(key); ok {
			winner = found
		}
	}
	if value, ok := s.forced[key]; ok {
		return setting{s.report.in("override"), key, value}
	}
	value := s.getenv(key)
	if value == "" && strings.HasSuffix(key, "_PROXY") {
		value = s.getenv(strings.ToLower(key))
	}
	value = strings.TrimSpace(value)
	if value != "" {
		return setting{s.report.in("environment"), key, value}
	}
	return winner
}

func (s *sources) get(key string) setting { return s.lookup(key).filled() }

// program is the path of a site's script. One that cannot be run gives "", with
// a warning that ends in consequence.
func (s setting) program(consequence string) string {
	path := s.path()
	if !s.runs(path, consequence) {
		return ""
	}
	return path
}

// runs reports whether the setting's program can be run, and warns of one that is named and cannot.
func (s setting) runs(path, consequence string) bool {
	_, err := exec.LookPath(path)
	if path != "" && err != nil {
		s.warnf("%s cannot be run (%v); %s", s.key, errors.Unwrap(err), consequence)
	}
	return err == nil
}
