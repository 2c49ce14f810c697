package script

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// maxReply is the limit on an action's stdout.
const maxReply = 16 << 20

// failedNames gathers the lists of each {"failed": [...]} that begins a line.
// All else that an action prints is ignored.
func failedNames(stdout []byte) (names []string, err error) {
	for len(stdout) > 0 {
		stdout = bytes.TrimLeft(stdout, " \t\r\n\uFEFF")
		if bytes.HasPrefix(stdout, []byte("{")) {
			var reply struct{ Failed []string }
			decoder := json.NewDecoder(bytes.NewReader(stdout))
			if err := decoder.Decode(&reply); err != nil && meantAsReply(stdout) {
				return nil, fmt.Errorf(`its reply cannot be read as {"failed": ["ID", ...]}: %w`, err)
			}
			names, stdout = append(names, reply.Failed...), stdout[decoder.InputOffset():]
		}
		_, stdout, _ = bytes.Cut(stdout, []byte("\n"))
	}
	return names, nil
}

var (
	failedKey  = regexp.MustCompile(`(?i)["']failed["']\s*:`)
	nextObject = regexp.MustCompile(`\n[ \t]*\{`)
)

// meantAsReply reports whether the key is in some text, before another object begins.
func meantAsReply(text []byte) bool {
	if next := nextObject.FindIndex(text); next != nil {
		text = text[:next[0]]
	}
	return failedKey.Match(text)
}

// failedHosts gives the instance IDs of the hosts that a reply names, by ID or by name.
func failedHosts(stdout []byte, hosts []scheduler.Target) (ids []string, err error) {
	names, err := failedNames(stdout)
	if err != nil {
		return nil, err
	}
	matched := map[string]bool{}
	for _, name := range names {
		matched[strings.ToLower(name)] = false
	}
	for _, h := range hosts {
		failed := false
		for _, name := range []string{strings.ToLower(h.InstanceID), strings.ToLower(h.Name)} {
			if _, named := matched[name]; named && name != "" {
				matched[name], failed = true, true
			}
		}
		if failed {
			ids = append(ids, h.InstanceID)
		}
	}
	for _, name := range names {
		if !matched[strings.ToLower(name)] {
			return nil, fmt.Errorf("its reply says that it failed for %.80q, which is none of the hosts that it was given", name)
		}
	}
	return ids, nil
}
