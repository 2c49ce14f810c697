package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/textfile"
)

const policyFile = "policy_config.json"

var (
	// setAside matches a sample, a backup, and the source that a tool fills in.
	setAside   = regexp.MustCompile(`(?i)^[.#]|example|sample|~$|[._-](bak|backup|old|orig|off|disabled|save|dist|in|erb|j2|tm?pl|template|rpm\w+|dpkg-\w+|\d+)(\.json)?$`)
	policyText = regexp.MustCompile(`(?i)"(Policies|UserDefinedScriptPath)"\s*:`)
)

// refuseStrayPolicies reports a file that was meant to be the policy file at path,
// and has the wrong name or folder.
func (l *loader) refuseStrayPolicies(path string) {
	own, _ := os.Stat(path) // nil if there is none
	for _, dir := range []string{l.Dir, filepath.Join(l.Dir, connectorDir)} {
		entries, _ := os.ReadDir(dir) // either may be missing
		for _, e := range entries {
			stray := filepath.Join(dir, e.Name())
			suspect := e.Name() == policyFile || (!l.present(path) && isLikePolicyFile(e.Name()))
			if suspect && stray != path && l.present(stray) && holdsOtherPolicies(stray, own) {
				l.in(stray).errorf("this file's limits are not read; put them in %s, or add .off to its name", path)
			}
		}
	}
}

func isLikePolicyFile(name string) bool {
	alike := strings.Contains(strings.ToLower(name), "polic") || lenientjson.Nearest(name, []string{policyFile}) != ""
	return alike && !setAside.MatchString(name)
}

func holdsOtherPolicies(path string, own os.FileInfo) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || os.SameFile(info, own) {
		return false
	}
	data, err := lenientjson.ReadFile(path)
	return err != nil || policyText.Match(textfile.Decode(data))
}
