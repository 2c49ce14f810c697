package node

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

const localResources = "LSF_LOCAL_RESOURCES"

// resource is an entry of LSF_LOCAL_RESOURCES. A Boolean has no value.
type resource struct{ name, value string }

func (r resource) String() string {
	if r.value == "" {
		return "[resource " + r.name + "]"
	}
	return "[resourcemap " + r.value + "*" + r.name + "]"
}

func (r resource) is(name string) bool { return strings.EqualFold(r.name, name) }

// lsfResources have the names that IBM's boot scripts give them.
func (h *Host) lsfResources(omit []string) []resource {
	var all []resource
	for _, name := range h.Booleans {
		all = append(all, resource{name: escape(name)})
	}
	for _, r := range []resource{
		{"instanceID", h.ID},
		{"clusterName", h.Cluster},
		{"providerName", h.Provider},
		{"templateID", h.Template},
		{"rc_account", h.Account},
	} {
		if r.value != "" {
			all = append(all, resource{r.name, escape(r.value)})
		}
	}
	return slices.DeleteFunc(all, func(r resource) bool { return slices.ContainsFunc(omit, r.is) })
}

// LSFConf gives the text of an lsf.conf with the host's resources, but for those
// named in omit, in LSF_LOCAL_RESOURCES. An error starts with a line number.
func (h *Host) LSFConf(conf string, omit []string) (string, error) {
	return withResources(conf, h.lsfResources(omit))
}

// CoverLSFConf makes an existing lsf.conf read as [Host.LSFConf] gives it, on this
// host alone and until it reboots. The file itself is never written.
func (h *Host) CoverLSFConf(path string, omit []string) error {
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	after, err := h.LSFConf(string(before), omit)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	if after == string(before) {
		return nil
	}
	if err := cover(path, after); err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	return nil
}

var (
	// definition matches a statement up to the end of its value, and captures the value.
	// A byte order mark before it is kept.
	definition = regexp.MustCompile(`^\x{feff}?[ \t]*(?:export[ \t]+)?(?i:` + localResources + `)[ \t]*=[ \t]*` +
		`("(?:[^"\n]|\\\r?\n)*"|'(?:[^'\n]|\\\r?\n)*'|(?:[ \t]*(?:\\\r?\n|[^\s#"']))*)[ \t]*(?:#|/[/*]|\r?\n|$)`)
	// The group of entry is the resource's name.
	entry = regexp.MustCompile(`(?i)\[\s*(?:resource\s+!?|resourcemap\s[^\]]*\*\s*)([^\s\]*]+)\s*\]`)
)

// withResources edits the definition that LSF uses, which is the last, or adds
// one. Every other byte stays. An error starts with a line number.
func withResources(conf string, resources []resource) (string, error) {
	if strings.ContainsRune(conf, 0) { // as UTF-16 does
		return "", errors.New("1: the file is not UTF-8 text, so LSF cannot read it")
	}
	if before, _, found := strings.Cut(strings.ReplaceAll(conf, "\r\n", "\n"), "\r"); found {
		return "", fmt.Errorf("%d: this line ends in a bare carriage return; save the file with Unix line ends", 1+strings.Count(before, "\n"))
	}
	edited, line, err := edit(conf, resources)
	if err != nil {
		return "", fmt.Errorf("%d: %w", line, err)
	}
	// Check that the edit reads back. A stray backslash on the line before, for one,
	// would hide the definition.
	if again, _, _ := edit(edited, resources); again != edited {
		return "", fmt.Errorf("%d: %w", line, errOddLine)
	}
	return edited, nil
}

var errOddLine = errors.New(`cannot edit the file here; give it a line of the form ` + localResources + `="[resource NAME] ..."`)

// edit also gives the line that it worked on.
func edit(conf string, resources []resource) (edited string, line int, err error) {
	settings, problems := lsfconf.ParseSettings([]byte(conf))
	lines := strings.SplitAfter(conf, "\n")
	for _, p := range problems {
		if p.IsError() && strings.Contains(strings.ToUpper(lines[p.Line-1]), localResources) {
			return "", p.Line, errors.New(p.Message)
		}
	}
	setting, defined := settings.Get(localResources)
	if !defined {
		if conf != "" && !strings.HasSuffix(conf, "\n") {
			conf += "\n"
		}
		return conf + localResources + `="` + merge("", resources) + "\"\n", strings.Count(conf, "\n"), nil
	}

	start := len(strings.Join(lines[:setting.Line-1], ""))
	m := definition.FindStringSubmatchIndex(conf[start:])
	if m == nil {
		return "", setting.Line, errOddLine
	}
	from, to := start+m[2], start+m[3]
	value, quote := conf[from:to], `"`
	if strings.IndexAny(value, `"'`) == 0 {
		value, quote = value[1:len(value)-1], value[:1]
	}
	return conf[:from] + quote + merge(value, resources) + quote + conf[to:], setting.Line, nil
}

// merge updates the entries that value has, and appends the rest. A name keeps
// the letter case that the site gave it, since lsf.shared declares it so.
func merge(value string, resources []resource) string {
	missing := slices.Clone(resources)
	value = entry.ReplaceAllStringFunc(value, func(old string) string {
		name := entry.FindStringSubmatch(old)[1]
		named := func(r resource) bool { return r.is(name) }
		missing = slices.DeleteFunc(missing, named)
		if i := slices.IndexFunc(resources, named); i >= 0 && resources[i].value != "" {
			return resource{name, resources[i].value}.String()
		}
		return old
	})
	for _, r := range missing {
		if value != "" && !strings.HasSuffix(value, " ") {
			value += " "
		}
		value += r.String()
	}
	return value
}
