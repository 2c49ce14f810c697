package takeover

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// Machine is an instance as one of IBM's files has it.
type Machine struct {
	scriptproto.Machine
	// JavaReturn is Return, as the Java plug-ins spell it.
	JavaReturn scriptproto.Text `json:"returnId"`
	Zone       string           `json:"zone"`
	// Shared says that it may be another provider's.
	Shared bool `json:"-"`
	// writtenAt is when its file was last changed.
	writtenAt time.Time
}

// azureID is a VM's resource ID as IBM's plug-in gives it to LSF, with each "/" made a "_".
var azureID = regexp.MustCompile(`(?i)^[_/]subscriptions[_/](.+?)[_/]resourceGroups[_/](.+)[_/]providers[_/]Microsoft\.Compute[_/]virtualMachines[_/](.+)$`)

// Fold is the form in which machine IDs are compared.
func Fold(id scriptproto.Text) scriptproto.Text {
	return scriptproto.Text(strings.ToLower(strings.ReplaceAll(string(id), "/", "_")))
}

// RefID is, folded, the ID under which IBM's Azure plug-in would have given LSF an instance.
func RefID(in providers.Instance) scriptproto.Text { return Fold(scriptproto.Text(in.Ref)) }

// Identity is the machine ID of an instance that may have no ID yet.
func Identity(in providers.Instance) string { return cmp.Or(in.ID, string(RefID(in))) }

// Instance is what the file says of where a machine is to be found, and whose it is.
func (m *Machine) Instance(owner providers.Ownership) providers.Instance {
	owner.Template, owner.Account, owner.Launch = string(m.Template), m.Account, token(m.Request)
	in := providers.Instance{ID: string(m.ID), Name: m.Name, Address: m.Address, Zone: m.Zone[strings.LastIndexByte(m.Zone, '/')+1:], Ownership: owner}
	if m.LaunchTime > 0 && int64(m.LaunchTime) <= time.Now().Add(24*time.Hour).Unix() {
		in.LaunchedAt = time.Unix(int64(m.LaunchTime), 0).UTC()
	}
	if parts := azureID.FindStringSubmatch(in.ID); parts != nil {
		in.ID, in.Ref = "", "/subscriptions/"+parts[1]+"/resourceGroups/"+parts[2]+"/providers/Microsoft.Compute/virtualMachines/"+parts[3]
	}
	return in
}

// token makes a launch's token of a request's ID.
func token(request scriptproto.Text) string {
	b := sha256.Sum256([]byte(request))
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[0:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// saysEnded reports whether a word of IBM's means that an instance is no more.
func saysEnded(word string) bool {
	return slices.Contains([]string{"terminated", "deleted", "done", "relinquished"}, strings.ToLower(word))
}

// Outcome is what a cloud has said of a machine.
type Outcome int

// The outcomes.
const (
	// Unknown is for a cloud that could not be asked, or may not show the instance yet.
	Unknown Outcome = iota
	// Denied is for a cloud that does not know the instance. It may be the wrong account.
	Denied
	// Ended is for an instance that is shown ending or gone.
	Ended
	Live
)

// OutcomeOf judges a cloud's answer about an instance that a file has.
func OutcomeOf(wanted providers.Instance, answer providers.Tagged) Outcome {
	switch denied := answer.State == providers.Gone && answer.Status == ""; {
	case answer.State == "" || (denied && time.Since(wanted.LaunchedAt) < providers.VisibilityLag):
		return Unknown
	case denied:
		return Denied
	case ended(answer.Instance):
		return Ended
	}
	return Live
}

func ended(in providers.Instance) bool {
	return in.State == providers.Gone || in.State == providers.Ending
}
