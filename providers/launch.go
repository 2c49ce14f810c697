package providers

import (
	"strings"

	"github.com/ebroker-project/ebroker/templates"
)

// Launch is a request for instances. All that a provider sends follows from
// it, so that a repeat is the same call, even from another process.
type Launch struct {
	// Ownership.Launch is the token that makes the call repeatable.
	Ownership Ownership
	Template  *templates.Template

	// Count is the hosts wanted, or the slots for a weighted template. Fewer
	// will do, but fewer than Min (at least 1) are of no use: a cloud that
	// can refuse such a launch whole is told to.
	Count, Min int
	// Pools are those of the template that may be used, best first; there is
	// at least one. A provider whose call takes one pool uses the first. An
	// empty Location of the template's may have been filled in.
	Pools []templates.Pool
	// OneZone says that all the instances must be in one zone.
	OneZone bool

	// Handle is what an earlier call of this launch returned, if any.
	Handle string
	// Made are this launch's instances so far, ended ones too. A repeat must
	// not make them anew.
	Made []Instance
}

// Launched is what came of a launch so far.
type Launched struct {
	Instances []Instance
	// Pending says that instances may still appear. Snapshots are then asked
	// about the launch until one reports it Finished.
	Pending bool
	// Handle is stored, and handed back with the launch.
	Handle string
	// Errors say why the launch fell short, pool by pool.
	Errors []*Error
}

// Placeholder is the text in a boot script that stands for the exports.
const Placeholder = "%EXPORT_USER_DATA%"

// Variables are what a host is told at boot: the template's userData, then
// who it is, under the names that IBM's boot scripts expect.
func (l Launch) Variables() []templates.Pair {
	own := []templates.Pair{
		{Key: "rc_account", Value: l.Ownership.Account},
		{Key: "template_id", Value: l.Ownership.Template},
		{Key: "clustername", Value: l.Ownership.Cluster},
		{Key: "providerName", Value: l.Ownership.Provider},
	}
	return append(append([]templates.Pair(nil), l.Template.UserData...), own...)
}

// BootScript is the template's script with every placeholder filled in. It is
// empty where the template has none.
func (l Launch) BootScript() string {
	return strings.ReplaceAll(l.Template.BootScript, Placeholder, Exports(l.Variables()))
}

// Exports is one line of shell that exports the variables, with every value
// quoted. Keys must be shell names.
func Exports(variables []templates.Pair) string {
	var b strings.Builder
	b.WriteString("export")
	for _, v := range variables {
		b.WriteString(" " + v.Key + "='" + strings.ReplaceAll(v.Value, "'", `'\''`) + "'")
	}
	return b.String() + ";"
}
