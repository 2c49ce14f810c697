package gridengine

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/templates"
)

var hostOne = []scheduler.Target{{Name: "h", InstanceID: "I-1"}}

func ours(elements ...string) string {
	return hostWith("h.example", left(idResource, "i-1"), left(gpusResource, "0"), strings.Join(elements, ""))
}

// changes are the commands that were run, but for those that only read.
func (f *fake) changes() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(f.ran), func(line string) bool {
		return strings.HasPrefix(line, "qhost") || strings.HasSuffix(line, "-se global")
	}), "; ")
}

// becomes has the hosts change when a program is run.
func (f *fake) becomes(after map[string]string) {
	f.tamper = func(line string, output io.Reader) (io.Reader, error) {
		if hosts, changed := after[strings.Fields(line)[0]]; changed {
			f.hosts = hosts
		}
		return output, nil
	}
}

func TestRequeueDeletesOnlyWhatCannotRunAgain(t *testing.T) {
	cfg := site()
	cfg.Queues = []config.Queue{{Name: "once.q", Reclaim: config.Terminate}}
	other := hostWith("static", queueWith("cloud.q", "", "99"))
	f := fake{hosts: other + ours(queueWith("cloud.q", "d", "7.1", "7.2", "8"), queueWith("once.q", "d", "9"))}
	f.becomes(map[string]string{"qmod": other + ours(queueWith("cloud.q", "d", "8"), queueWith("once.q", "d", "9")), "qdel": other + ours(queueWith("cloud.q", "d", "8"))})
	act(t, f.cluster(cfg), scheduler.Requeue, hostOne...)
	expect(t, "the changes", f.changes(), "qmod -rj 7.1 7.2 8; qdel -f 9")

	lost := fake{hosts: ours(queueWith("cloud.q", "du", "8"))}
	lost.becomes(map[string]string{"qdel": ours(queueWith("cloud.q", "du"))})
	act(t, lost.cluster(cfg), scheduler.Requeue, hostOne...)
	expect(t, "the changes on a lost host", lost.changes(), "qmod -rj 8; qdel -f 8")
}

func TestRequeueDeletesNothingInDoubt(t *testing.T) {
	failing := fake{hosts: ours(queueWith("cloud.q", "d", "7")), tamper: func(line string, output io.Reader) (io.Reader, error) {
		if strings.HasPrefix(line, "qmod") {
			return output, errors.New("no answer")
		}
		return output, nil
	}}
	expectFailed(t, failing.cluster(site()).Act(t.Context(), scheduler.Requeue, hostOne), "no answer", "I-1")
	expect(t, "the changes when qmod fails", failing.changes(), "qmod -rj 7")

	// The job may have been requeued, and have come straight back.
	reopened := fake{hosts: ours(queueWith("cloud.q", "d", "7"))}
	reopened.becomes(map[string]string{"qmod": ours(queueWith("cloud.q", "", "7"))})
	expectFailed(t, reopened.cluster(site()).Act(t.Context(), scheduler.Requeue, hostOne), "no effect", "I-1")
	expect(t, "the changes when the host is opened", reopened.changes(), "qmod -rj 7")
}

func TestAHostThatCannotBeClosedKeepsNoOtherFromBeingRequeued(t *testing.T) {
	bad := hostWith("bad", left(idResource, "i-2"), queueWith("cloud.q", "", "8"))
	f := fake{hosts: bad + ours(queueWith("cloud.q", "d", "7"))}
	f.tamper = func(line string, output io.Reader) (io.Reader, error) {
		switch {
		case strings.HasPrefix(line, "qconf -mattr"):
			return output, errors.New("denied")
		case line == "qmod -rj 7":
			f.hosts = bad + ours(queueWith("cloud.q", "d"))
		}
		return output, nil
	}
	both := []scheduler.Target{{Name: "bad", InstanceID: "i-2"}, hostOne[0]}
	expectFailed(t, f.cluster(site()).Act(t.Context(), scheduler.Requeue, both), "denied", "i-2")
}

func TestAChangeThatDoesNotTakeIsAFailure(t *testing.T) {
	for _, verb := range []scheduler.Verb{scheduler.Close, scheduler.Open, scheduler.Remove} {
		f := fake{hosts: ours(left(closedResource, "alone.q"), queueWith("cloud.q", ""), queueWith("alone.q", "d"))}
		expectFailed(t, f.cluster(site()).Act(t.Context(), verb, hostOne), "no effect", "I-1")
	}
}

func TestAnActionIsForTheEntryWithTheName(t *testing.T) {
	others := hostWith("h.other", left(idResource, "i-1"), queueWith("cloud.q", "")) + hostWith("twin", left(idResource, "i-1"), queueWith("cloud.q", ""))
	for _, id := range []string{"", left(idResource, "i-1"), left(idResource, "i-2")} {
		f := fake{hosts: hostWith("h.example", id, queueWith("cloud.q", "")) + others}
		f.becomes(map[string]string{"qmod": hostWith("h.example", id, queueWith("cloud.q", "d")) + others})
		c := f.cluster(site())
		act(t, c, scheduler.Close, scheduler.Target{Name: "h.example", InstanceID: "i-1"}, scheduler.Target{Name: "gone", InstanceID: "i-1"})
		expect(t, "the changes", f.changes(), "qconf -mattr exechost complex_values ebroker_closed=cloud.q h.example; qmod -d cloud.q@h.example")
		expect(t, "hosts listed", len(observe(t, c).Hosts), 3)
	}
}

func TestAnotherInstanceInUseIsNotRemoved(t *testing.T) {
	for _, instance := range []string{queueWith("cloud.q", ""), queueWith("cloud.q", "d", "7")} {
		f := fake{hosts: hostWith("h", left(idResource, "i-2"), instance)}
		expectFailed(t, f.cluster(site()).Act(t.Context(), scheduler.Remove, hostOne), "is in use", "I-1")
		expect(t, "the changes", f.changes(), "")
	}
}

func TestAdmitRefusesWhatQconfWouldMisread(t *testing.T) {
	for _, tc := range []struct{ name, id, reason string }{
		{"-km", "i-2", "cannot be the name"},
		{"a b", "i-2", "cannot be the name"},
		{"a,b", "i-2", "cannot be the name"},
		{"a\nslots 9", "i-2", "cannot be the name"},
		{"@all", "i-2", "cannot be the name"},
		{"Global", "i-2", "cannot be the name"},
		{"", "i-2", "cannot be the name"},
		{"new", "i-2,slots=99", "cannot be held"},
		{"new", "", "cannot be held"},
		{"H", "i-2", "still the name of instance i-1, which has jobs"},
	} {
		f := fake{hosts: ours(queueWith("cloud.q", "u", "7"))}
		err := f.cluster(site()).Act(t.Context(), scheduler.Admit, []scheduler.Target{{Name: tc.name, InstanceID: tc.id}})
		expectFailed(t, err, tc.reason, tc.id)
		if changes := f.changes(); !strings.HasPrefix(changes, "qconf -Mc ") || strings.Count(changes, " -") != 1 {
			t.Errorf("%q leads to %s", tc.name, changes)
		}
	}
}

func TestAttributesThatNoComplexCanCarryAreReported(t *testing.T) {
	for reason, a := range map[string]templates.Attribute{
		"cannot be the name":                   {Name: "a b", Kind: templates.Boolean},
		"the shortcut of the complex template": {Name: "t", Kind: templates.Numeric},
		"its size comes from":                  {Name: "gpu", Kind: templates.Numeric},
		"the complex arch is a STRING":         {Name: "Arch", Kind: templates.Numeric},
		"complex_values cannot hold":           {Name: "model", Kind: templates.String, Text: "x,slots=99"},
		"is not FORCED":                        {Name: "template", Kind: templates.String, Text: "x", Exclusive: true},
	} {
		cfg := site()
		cfg.Templates[0].Attributes = append(cfg.Templates[0].Attributes, a)
		l, _, err := new(fake).cluster(cfg).readLayout(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if findings := l.proveAttributes(); len(findings) != 1 || !strings.Contains(findings[0].Detail, reason) {
			t.Errorf("%+v gives %+v, want %q", a, findings, reason)
		}
		for name, value := range l.offers[0].values {
			if !plainName.MatchString(name) || !plainValue.MatchString(value) {
				t.Errorf("a host would be given %q=%q", name, value)
			}
		}
	}
}
