package scriptproto

import (
	"regexp"
	"strings"
)

// Site is what a provider's scripts are told, through their environment.
type Site struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	// ScriptDir holds the scripts. It is in no variable.
	ScriptDir string `json:"scriptDir"`
	// ConfDir is confPath, which lacks the final "/conf".
	ConfDir string `json:"confDir"`
	// DataDir is where the scripts keep their state.
	DataDir string `json:"dataDir"`
	LogDir  string `json:"logDir"`
	Top     string `json:"lsfTop"`
	EnvDir  string `json:"lsfEnvDir"`
	// Options is scriptOptions. It may hold a password, so it is never stored.
	Options string `json:"-"`
}

func (s *Site) variables() map[string]*string {
	return map[string]*string{
		"PROVIDER_NAME": &s.Name, "PRO_CONF_DIR": &s.ConfDir, "PRO_DATA_DIR": &s.DataDir, "PRO_LSF_LOGDIR": &s.LogDir,
		"PRO_LSF_TOP": &s.Top, "LSF_ENVDIR": &s.EnvDir, "SCRIPT_OPTIONS": &s.Options,
	}
}

// The cluster's name travels among the options, as a Java property.
const clusterProperty = "-DclusterName="

var clusterOption = regexp.MustCompile(`(?:^|\s)` + clusterProperty + `(\S*)`)

// Environment gives the "KEY=value" entries that a script needs.
func (s Site) Environment() (env []string) {
	if s.Cluster != "" && !clusterOption.MatchString(s.Options) {
		s.Options = strings.TrimSpace(s.Options + " " + clusterProperty + s.Cluster)
	}
	for key, value := range s.variables() {
		env = append(env, key+"="+*value)
	}
	return env
}

// ReadEnvironment is the reverse of [Site.Environment].
func ReadEnvironment(getenv func(string) string) (s Site) {
	for key, value := range s.variables() {
		*value = strings.TrimSpace(getenv(key))
	}
	if m := clusterOption.FindStringSubmatch(s.Options); m != nil {
		s.Cluster = strings.Trim(m[1], `"'`)
		s.Options = strings.TrimSpace(clusterOption.ReplaceAllString(s.Options, ""))
	}
	return s
}

var passwordOption = regexp.MustCompile(`(?i)(?:password|secret|token)\w*=(?:"([^"]+)"|'([^']+)'|(\S+))`)

// Redact takes the options' passwords out of what a script has printed.
func (s Site) Redact(text string) string {
	for _, m := range passwordOption.FindAllStringSubmatch(s.Options, -1) {
		text = strings.ReplaceAll(text, m[1]+m[2]+m[3], "***")
	}
	return text
}
