package api

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// mentions fails unless err has the text, or is nil where the text is empty.
func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestAQuerySurvivesTheWire(t *testing.T) {
	for _, want := range []Query{{}, {
		Provider: "a&b=c d", Job: "17[1-5%2]",
		Sections: []Section{Templates, Providers},
		Since:    time.Date(2026, 1, 5, 10, 0, 0, 5, time.FixedZone("", 3600)),
		Until:    time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC),
		By:       ledger.Grouping{Account: true, Template: true},
	}} {
		got, err := ParseQuery(want.encode())
		mentions(t, err, "")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestBadQueriesAreExplained(t *testing.T) {
	for query, want := range map[string]string{
		"section=hosts":   `there is no section "hosts"`,
		"since=yesterday": `since is "yesterday"`,
		"by=queue":        `cannot be told apart by "queue"`,
		"provider=%zz":    "cannot be read",
	} {
		_, err := ParseQuery(query)
		mentions(t, err, want)
	}
}

func TestSectionsAreReadAsPeopleWriteThem(t *testing.T) {
	got, err := ParseSections(" Instances,policies | TEMPLATES\t")
	mentions(t, err, "")
	if diff := cmp.Diff([]Section{Instances, Policies, Templates}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOrdersAreChecked(t *testing.T) {
	one := []string{"a"}
	for _, c := range []struct {
		order Steering
		want  string
	}{
		{Steering{Verb: Request, Template: "t", Count: 1, Account: "x"}, ""},
		{Steering{Verb: Return, Hosts: one, Force: true}, ""},
		{Steering{Verb: Return, All: true, Hosts: []string{}}, ""},
		{Steering{Verb: Return, Outdated: true}, ""},
		{Steering{Verb: Keep, Hosts: one}, ""},
		{Steering{Verb: Pause, Pause: Paused{Returns: true}}, ""},
		{Steering{Verb: Poll, By: Caller{UID: 7}}, ""},

		{Steering{}, `there is no order ""`},
		{Steering{Verb: Request, Count: 1}, "name a template"},
		{Steering{Verb: Request, Template: "t"}, "at least 1"},
		{Steering{Verb: Return, Force: true}, "in one way"},
		{Steering{Verb: Return, Hosts: one, All: true}, "in one way"},
		{Steering{Verb: Return, Outdated: true, All: true}, "in one way"},
		{Steering{Verb: Return, Hosts: []string{"a", ""}}, "is empty"},
		{Steering{Verb: Return, All: true, Template: "t"}, "a field that return does not take"},
		{Steering{Verb: Resume, Pause: Paused{Returns: true}}, "a field that resume does not take"},
		{Steering{Verb: Keep, For: time.Hour}, "name one host"},
		{Steering{Verb: Keep, Hosts: one, For: -1}, "negative"},
		{Steering{Verb: Hold}, "name a template"},
		{Steering{Verb: Release}, "name a template, a provider or a pending job"},
		{Steering{Verb: Release}, "name a template"},
		{Steering{Verb: Pause}, "launches, returns or both"},
		{Steering{Verb: Adopt}, "name an owner"},
	} {
		t.Run(string(c.order.Verb), func(t *testing.T) { mentions(t, c.order.Check(), c.want) })
	}
}

func listen(t *testing.T) (*net.UnixListener, string) {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener, socket
}

func TestNoDaemon(t *testing.T) {
	listener, stale := listen(t)
	listener.SetUnlinkOnClose(false)
	listener.Close()
	if _, err := os.Stat(stale); err != nil {
		t.Fatal(err)
	}
	for _, socket := range []string{stale, stale + "-absent"} {
		_, err := NewClient(socket).Info(t.Context())
		mentions(t, err, "nothing listens on "+socket)
		if !errors.Is(err, ErrNoDaemon) {
			t.Errorf("%v is not ErrNoDaemon", err)
		}
	}
}

func TestImpossibleSockets(t *testing.T) {
	for socket, want := range map[string]string{"": "is empty", filepath.Join(t.TempDir(), strings.Repeat("x", 200)): "a shorter one"} {
		_, err := NewClient(socket).Info(t.Context())
		mentions(t, err, want)
	}
}

func TestOddAnswers(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"is it an ebrokerd of this version?": http.NotFound,
		"cannot be read":                     func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"cluster":`)) },
		"did not answer":                     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		listener, socket := listen(t)
		go func() { _ = http.Serve(listener, answer) }()
		_, err := NewClient(socket).Info(t.Context())
		mentions(t, err, want)
		mentions(t, err, socket)
	}
}

func TestAnUnansweredOrderMayHaveTakenEffect(t *testing.T) {
	listener, socket := listen(t)
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	}()
	_, err := NewClient(socket).Steer(t.Context(), Steering{Verb: Poll})
	mentions(t, err, "may have taken effect")
}
