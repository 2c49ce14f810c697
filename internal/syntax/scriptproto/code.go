package scriptproto

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/providers"
)

// The protocol has no field for an error's code, so the code goes in the message,
// after codeMark.
const codeMark = "Error Code: "

// anyCapacity stands for every shortage that LSF has no code for.
const anyCapacity = "InsufficientCapacity"

// delayCodes are those that start LSF's LSB_RC_TEMPLATE_REQUEST_DELAY.
var delayCodes = []string{
	anyCapacity, "InsufficientAddressCapacity", "InsufficientInstanceCapacity", "InsufficientHostCapacity", "InsufficientReservedInstanceCapacity",
	"cannot_start_capacity", "cannot_start_compute", "cannot_start_ip_address", "cannot_start_network", "cannot_start_placement_group",
	"cannot_start_storage", "other_capacity_issues",
}

// Explain words an error for LSF. A lack of capacity or quota, on any cloud,
// gets a code that has LSF pause the template.
func Explain(e *providers.Error) string {
	text, code := e.Message, e.Code
	if scarce := e.Class == providers.Capacity || e.Class == providers.OverQuota; scarce && !slices.Contains(delayCodes, code) {
		text, code = e.Error(), anyCapacity
	}
	text = strings.ReplaceAll(text, codeMark, "code ") // LSF must find no other
	if code == "" {
		return text
	}
	return strings.TrimRight(text, ". ") + ". " + codeMark + code
}

var (
	markedCode = regexp.MustCompile(codeMark + `*([A-Za-z][\w.]*\w)`)

	// classes tell the codes of any cloud apart, by their wording. The first that matches counts.
	classes = []struct {
		class providers.Class
		codes *regexp.Regexp
	}{
		{providers.Throttle, regexp.MustCompile(`(?i)throttl|(request|rate)_?limit|too_?many_?requests`)},
		{providers.Capacity, regexp.MustCompile(`(?i)capacity|insufficient.*addresses|^cannot_start_|exhausted|allocationfailed|skunotavailable`)},
		{providers.OverQuota, regexp.MustCompile(`(?i)quota|(limit|count)exceeded`)},
		{providers.Auth, regexp.MustCompile(`(?i)auth|denied|forbidden|^blocked|expiredtoken`)},
		{providers.Transient, regexp.MustCompile(`(?i)^(internal|server|backend)|unavailable|timeout`)},
	}
)

// Classify reads the message of a script that has failed. One whose code is
// absent or not known has the given class.
func Classify(message string, otherwise providers.Class) *providers.Error {
	e := &providers.Error{Class: otherwise, Message: cmp.Or(message, "the script gave no reason")}
	if m := markedCode.FindStringSubmatch(message); m != nil {
		e.Code = m[1]
	}
	for _, c := range classes {
		if c.codes.MatchString(e.Code) {
			e.Class = c.class
			break
		}
	}
	return e
}
