package providers_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var ownership = providers.Ownership{Cluster: "c", Provider: "p", Template: "t", Account: "a", Launch: "l", Owner: "o"}

func TestOwnershipSurvivesItsTags(t *testing.T) {
	tags := map[string]string{}
	for _, tag := range ownership.Tags() {
		tags[tag.Key] = tag.Value
	}
	if got := providers.ReadOwnership(func(key string) string { return tags[key] }); got != ownership {
		t.Errorf("the tags %v give %+v", tags, got)
	}
}

func TestAsError(t *testing.T) {
	if e := providers.AsError(nil); e != nil {
		t.Errorf("nil gives %v", e)
	}
	soldOut := &providers.Error{Class: providers.Capacity, Code: "SoldOut", Message: "no room", Err: errors.New("secret")}
	if e := providers.AsError(fmt.Errorf("launching: %w", soldOut)); e != soldOut || e.Error() != "SoldOut: no room" {
		t.Errorf("a wrapped error gives %v", e)
	}
	e := providers.AsError(context.DeadlineExceeded)
	if e.Class != providers.Transient || !errors.Is(e, context.DeadlineExceeded) || e.Error() != context.DeadlineExceeded.Error() {
		t.Errorf("an unknown error gives %#v", e)
	}
}

func TestAShellReadsBackEveryVariable(t *testing.T) {
	sh := testenv.Peer(t, "sh")
	for _, value := range []string{"", "two words", "it's", `"$HOME" $(echo x) ` + "`echo y`; \\", "a\nb", providers.Placeholder} {
		l := providers.Launch{Ownership: ownership, Template: &templates.Template{
			UserData:   []templates.Pair{{Key: "v", Value: value}, {Key: "rc_account", Value: "not this"}},
			BootScript: providers.Placeholder + "\nunset v\n" + providers.Placeholder + ` printf '%s|' "$v" "$rc_account" "$template_id" "$clustername" "$providerName"`,
		}}
		got, err := exec.Command(sh, "-c", l.BootScript()).Output()
		if want := value + "|a|t|c|p|"; err != nil || string(got) != want {
			t.Errorf("the script printed %q, %v; want %q", got, err, want)
		}
	}
}

func TestNoScriptStaysNone(t *testing.T) {
	l := providers.Launch{Ownership: ownership, Template: &templates.Template{UserData: []templates.Pair{{Key: "v", Value: "1"}}}}
	if got := l.BootScript(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestLaunchesDoNotShareVariables(t *testing.T) {
	template := &templates.Template{UserData: make([]templates.Pair, 0, 16)}
	first := providers.Launch{Ownership: ownership, Template: template}.Variables()
	providers.Launch{Ownership: providers.Ownership{Account: "other"}, Template: template}.Variables()
	if got := providers.Exports(first); !strings.Contains(got, "rc_account='a'") {
		t.Errorf("got %s", got)
	}
}
