package lsf

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func TestAProbeIsOneCommandAndShowsEachChange(t *testing.T) {
	f := newFake(t, false)
	var p scheduler.Prober = open(testConfig())
	last := ""
	changed := func(change func()) bool {
		change()
		before := last
		equal(t, f.counted(func() {
			var err error
			last, err = p.Probe(t.Context())
			check(t, err)
		}), 1)
		return last != before
	}
	j := &fakeJob{}
	changed(func() {})
	equal(t, []bool{
		changed(func() {}), changed(func() { f.submit(j) }), changed(func() {}),
		changed(func() { f.with(func() { j.status, j.host = "RUN", "head" }) }), changed(func() { f.with(func() { j.status = "DONE" }) }),
	}, []bool{false, true, false, true, true})
}

func TestARequeueListsOnlyItsOwnHostsJobs(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(&fakeHost{name: "a", id: "i-a", slots: 1}, &fakeHost{name: "b", id: "i-b", slots: 1})
		f.submit(&fakeJob{host: "a"}, &fakeJob{host: "b"})
		for range 100 {
			f.submit(&fakeJob{}, &fakeJob{host: "head"})
		}
		check(t, open(testConfig()).Act(t.Context(), scheduler.Requeue, []scheduler.Target{{Name: "a", InstanceID: "i-a"}, {Name: "b", InstanceID: "i-b"}}))
		equal(t, f.changes(), []string{"brequeue 1 2"})
		f.with(func() { equal(t, f.listed, 4) })
	})
}

// BenchmarkQuietCluster counts the built daemon's commands for a minute in which nothing
// happens, with an interval of a second and 1,000 jobs that can get no host.
func BenchmarkQuietCluster(b *testing.B) {
	const quiet, mostLists = time.Minute, 3
	f, daemon := newFake(b, false), testenv.Build(b, "./cmd/ebrokerd")
	site := startBurst(b, f)
	write(b, site.dir, map[string]string{"ebrokerd.conf": "EBROKERD_STATE_DIR=" + filepath.Join(site.dir, "state") + "\nEBROKERD_SHARED_QUEUES=all\nLSB_RC_UPDATE_INTERVAL=1\n"})
	for range 1000 {
		f.submit(&fakeJob{status: "PSUSP"})
	}
	testenv.Start(b, exec.Command(daemon, "run", "--conf", site.dir))
	site.wait("the jobs are read", func() bool { return strings.Contains(site.run("ebadmin", "rc", "why", "1"), "it is held") })
	for b.Loop() {
		f.with(func() { f.calls = nil })
		time.Sleep(quiet)
		f.with(func() {
			lists := len(slices.DeleteFunc(slices.Clone(f.calls), func(argv []string) bool { return argv[0] != "bjobs" }))
			b.ReportMetric(float64(len(f.calls))/quiet.Seconds(), "commands/interval")
			b.ReportMetric(float64(lists), "lists/min")
			if most := int(quiet.Seconds()) + 1 + 7*mostLists; lists > mostLists || len(f.calls) > most {
				b.Errorf("in a quiet minute there were %d commands and %d lists of jobs; there may be %d and %d", len(f.calls), lists, most, mostLists)
			}
		})
	}
}
