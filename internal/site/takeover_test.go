package site_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/arm"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/sim/thirdparty"
	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// These stories are about switching from IBM's connector, or from our plug-in, to the daemon.

const connectorDir = "work/" + trial.Cluster + "/resource_connector"

// forgetEverything stops the daemon, and leaves the next one no state.
func (w *world) forgetEverything() {
	w.stop()
	w.disk = &disk{}
	w.must(os.RemoveAll(w.Dir + "/state"))
	w.Settings["LSB_SHAREDIR"] = w.Dir + "/work"
}

// leaveAsIBM makes the live machines those of IBM's connector: with its tags alone, and in a file of its.
func (w *world) leaveAsIBM(file string) (machines []sim.Machine, path string) {
	w.forgetEverything()
	machines = w.cloud.Live()
	byToken := map[string][]trial.Keys{}
	for _, m := range machines {
		id, result := m.ID, "succeed"
		if m.State == sim.Starting {
			result = "executing"
		}
		if w.cloud.Kind == trial.Azure {
			id = "_subscriptions_" + arm.Subscription + "_resourceGroups_cluster_providers_Microsoft.Compute_virtualMachines_" + m.Name
		}
		w.cloud.Update(m.ID, func(m *sim.Machine) { m.Tags = map[string]string{"rc_account": "default"} })
		byToken[m.Token] = append(byToken[m.Token], trial.Keys{
			"machineId": id, "name": m.Name, "privateIpAddress": m.Address, "zone": m.Zone, "result": result, "launchtime": m.LaunchedAt.Unix(),
		})
	}
	var requests []trial.Keys
	for token, list := range byToken {
		requests = append(requests, trial.Keys{"requestId": token, "templateId": "small", "rc_account": "default", "machines": list})
	}
	text, err := json.Marshal(trial.Keys{"requests": requests})
	w.must(err)
	return machines, w.WriteFile(filepath.Join(connectorDir, file), string(text))
}

// busyUnderIBM leaves hosts that have been running jobs for a while, and will for another hour.
func (w *world) busyUnderIBM(hosts int) (machines []sim.Machine, path string) {
	w.work(hosts, time.Hour+2*hostTimeout)
	w.pass(2 * hostTimeout)
	return w.leaveAsIBM(w.cloud.Name + "-db.json")
}

func (w *world) tagged() (n int) {
	for _, m := range w.cloud.Live() {
		if m.Tags[providers.TagOwner] != "" && m.Tags[providers.TagTemplate] == "small" && m.Tags["rc_account"] == "default" {
			n++
		}
	}
	return n
}

func (w *world) read(path string) string {
	text, err := os.ReadFile(path)
	w.must(err)
	return string(text)
}

func (w *world) takeoverErrors() string {
	var lines []string
	for _, e := range w.errors("config") {
		if strings.HasPrefix(e.Code, "TakeoverFailed") {
			lines = append(lines, e.Message)
		}
	}
	return strings.Join(lines, "\n")
}

func TestIBMsHostsFinishTheirJobsAndAreReturned(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.small.Max = 3
		_, path := w.busyUnderIBM(3)
		before := w.read(path)
		if scripts, ok := w.cloud.Front.(*thirdparty.Plugin); ok {
			scripts.EndUnclaimed()
		}
		w.submit(1, time.Minute)
		w.restart()
		equal(w, "the hosts", w.states(), counts{"allocated": 3})
		w.pass(2 * time.Minute)
		if w.cloud.Kind != trial.Script {
			equal(w, "the instances with our tags", w.tagged(), 3)
		}
		w.restart()
		equal(w, "the hosts after a second start", w.states(), counts{"allocated": 3})
		w.windsDown(2 * time.Hour)
		w.pass(3 * time.Hour)
		w.restart()
		equal(w, "the hosts after a third", w.borrowed(), counts{})
		equal(w, "instances made, with maxNumber reached by IBM's", w.cloud.Created(), 3)
		equal(w, "the errors", len(w.errors("")), 0)
		equal(w, "IBM's file", w.read(path), before)
	})
}

func TestIBMsHostsThatAreBootingClosedOrGone(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.work(2, 30*time.Minute)
		w.pass(2 * hostTimeout)
		w.submit(1, time.Hour)
		w.within(time.Minute, "a third is launched", func() bool { return len(w.cloud.Live()) == 3 })
		w.mayLose = 1
		machines, _ := w.leaveAsIBM(w.cloud.Name + "-db.json")
		w.must(w.queue.Act(w.Context(), scheduler.Close, []scheduler.Target{{Name: w.member(machines[0]).Name, InstanceID: machines[0].ID}}))
		w.cloud.Delete(machines[1].ID)
		w.queue.Do(func(c *queue.Core, now time.Time) { c.Vanish(now, machines[1].ID) })
		w.restart()
		equal(w, "the states of the closed and the booting", []string{w.host(machines[0]).State, w.host(machines[2]).State}, []string{"allocated", "booting"})
		w.within(5*time.Minute, "it joins", func() bool { return w.host(machines[2]).State == "allocated" })
		w.within(time.Hour, "the closed one has finished its job and gone", w.ended(machines[0]))
		w.within(3*time.Hour, "no instance is left", func() bool { return len(w.cloud.Live()) == 0 })
		equal(w, "the errors of the takeover", w.takeoverErrors(), "")
	})
}

func TestAHostOfIBMsThatNeverJoinsIsReturned(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.work(1, 2*time.Hour)
		w.boot = func(sim.Machine) time.Duration { return queue.Never }
		w.steer(api.Steering{Verb: api.Request, Template: "small", Count: 1})
		w.pass(time.Minute)
		machines, _ := w.leaveAsIBM(w.cloud.Name + "-db.json")
		w.restart()
		w.within(2*hostTimeout, "it is gone", w.ended(machines[1]))
		w.windsDown(3 * time.Hour)
	})
}

func TestIBMsHostsOfATemplateThatIsGoneAreTakenOver(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		w.busyUnderIBM(2)
		w.small.ID = "renamed"
		w.restart()
		equal(w, "the hosts", w.byTemplate(), counts{"small": 2})
		w.windsDown(2 * time.Hour)
	})
}

// A test cluster is often a copy of the whole of another's LSF_TOP.
func TestTheHostsInACopyOfAnotherClustersFilesAreNeverEnded(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		machines, _ := w.busyUnderIBM(2)
		w.useQueue(queue.Options{})
		w.work(1, 5*time.Hour)
		w.pass(4 * time.Hour)
		equal(w, "the instances, and the cluster's hosts", []int{len(w.cloud.Live()), len(w.members())}, []int{3, 1})
		for _, m := range machines {
			now, _ := w.cloud.Machine(m.ID)
			equal(w, "its tags", now.Tags, map[string]string{"rc_account": "default"})
		}
		w.wantReportedAsKept("HostUnlisted", machines...)
		w.steer(api.Steering{Verb: api.Return, Hosts: []string{machines[0].ID}, Force: true})
		w.within(5*time.Minute, "a forced one is gone", w.ended(machines[0]))
	})
}

func TestAHostThatAnotherEbrokerHasTaggedIsLeftAlone(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		machines, _ := w.busyUnderIBM(2)
		w.cloud.Update(machines[0].ID, func(m *sim.Machine) {
			m.Tags = map[string]string{providers.TagCluster: "other", providers.TagOwner: "theirs"}
		})
		w.restart()
		equal(w, "the hosts", w.states(), counts{"allocated": 1})
		w.mentions("the error", w.takeoverErrors(), machines[0].ID+" of cluster other", "left alone")
		w.within(2*time.Hour, "ours is gone", w.ended(machines[1]))
		w.pass(time.Hour)
		equal(w, "the owner of the other", w.cloud.Live()[0].Tags[providers.TagOwner], "theirs")
	})
}

func TestAVMThatOnlyHasTheNameOfOneOfIBMsIsLeftAlone(t *testing.T) {
	on(t, trial.Azure, func(w *world) {
		machines, path := w.busyUnderIBM(1)
		w.must(os.Chtimes(path, time.Time{}, machines[0].LaunchedAt.Add(-time.Hour)))
		w.restart()
		equal(w, "the hosts", w.states(), counts{})
	})
}

func TestADryRunAndALiveCheckSayWhatWouldBeTakenOver(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		machines, _ := w.busyUnderIBM(2)
		s, cfg := w.open()
		checked := site.Check(cfg, nil)
		s.Prove(w.Context(), cfg, checked)
		var text strings.Builder
		w.must(checked.Write(&text))
		equal(w, "the hosts of the check", len(checked.TakeOver), 2)
		host := only(w, "hosts", checked.TakeOver, func(h site.TakenHost) bool { return h.InstanceID == machines[0].ID })
		equal(w, "its template and jobs", fmt.Sprint(host.TemplateID, " ", *host.Jobs), "small 1")
		w.mentions("the check", text.String(), "TO_TAKE_OVER", machines[1].ID)

		w.dryRun = true
		w.restart()
		equal(w, "the hosts of the dry run", w.states(), counts{"allocated": 2})
		w.pass(2 * time.Hour)
		equal(w, "the lines of the log", strings.Count(w.log.String(), "would take over a host"), 2)
		equal(w, "the instances, and those with our tags", []int{len(w.cloud.Live()), w.tagged()}, []int{2, 0})
		written, _ := filepath.Glob(w.Dir + "/state/scripts/*/*.json")
		equal(w, "the files written", written, nil)

		w.forgetEverything()
		w.dryRun = false
		w.restart()
		w.windsDown(time.Hour)
	})
}

func TestATakeoverThatIsCutShortGoesOn(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		_, path := w.busyUnderIBM(3)
		mend := w.cloud.Inject(sim.Fault{Op: sim.OpOther, Class: providers.Auth})
		w.restart()
		w.pass(2 * time.Minute)
		equal(w, "the hosts, and those with our tags", []int{w.states()["allocated"], w.tagged()}, []int{3, 0})
		w.mentions("the error", w.takeoverErrors(), "cannot tag 3 hosts")
		w.stop()
		mend()
		w.restart()
		w.pass(2 * time.Minute)
		equal(w, "the instances with our tags", w.tagged(), 3)

		// From now on the tags alone would do.
		w.must(os.Remove(path))
		w.forgetRecords()
		w.restart()
		equal(w, "the hosts", w.states(), counts{"allocated": 3})
		w.windsDown(2 * time.Hour)
	})
}

func TestHostsThatCanNeverBeTaggedAreReturnedAllTheSame(t *testing.T) {
	onEveryCloud(t, func(w *world) {
		w.busyUnderIBM(2)
		w.cloud.Inject(sim.Fault{Op: sim.OpOther, Class: providers.Auth})
		w.cloud.Inject(sim.Fault{Op: sim.OpTerminate, Pretend: true, Times: 2})
		w.restart()
		w.windsDown(2 * time.Hour)
	})
}

func TestWhatCannotBeTakenOverIsReported(t *testing.T) {
	const request = `{"requests": [{"requestId": "r-9", "time": %d, "machines": [%s]}]}`
	t.Parallel()
	for name, c := range map[string]struct{ file, text, want string }{
		"a damaged file":       {"aws-db.json", `{"requests": [`, "aws-db.json: line 1"},
		"a provider that left": {"old-db.json", fmt.Sprintf(request, 0, `{"machineId": "i-9"}`), "old-db.json has 1 host (i-9), and no provider"},
		"a fleet that fills":   {"aws-db.json", fmt.Sprintf(request, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), ""), "request r-9"},
		"a host with no ID":    {"hosts.json", `{"hosts": [{"name": "ip-9", "state": "Allocated"}, {"name": "ip-8", "state": "Done"}]}`, "hosts.json has 1 host (ip-9)"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.forgetEverything()
				w.WriteFile(filepath.Join(connectorDir, c.file), c.text)
				w.mentions("the check", fmt.Sprint(w.checkLive().Problems), c.want)
				w.work(1, time.Minute)
				w.mentions("the error", w.takeoverErrors(), c.want)
			})
		})
	}
}

func TestADamagedFileOfIBMsIsTakenOverOnceItIsMended(t *testing.T) {
	onEveryProvider(t, func(w *world) {
		_, path := w.busyUnderIBM(2)
		w.must(os.Rename(path, path+".away"))
		w.must(os.WriteFile(path, nil, 0o644))
		w.must(os.Truncate(path, 257<<20))
		w.restart()
		w.mentions("the error", w.takeoverErrors(), "over the limit of 256 MiB", "rc reload")
		w.must(os.Rename(path+".away", path+".bkp"))
		w.reload()
		w.pass(5 * time.Second)
		equal(w, "the hosts", w.states(), counts{"allocated": 2})
		w.mentions("the error", w.takeoverErrors(), "its copy is read")
		w.windsDown(2 * time.Hour)
	})
}

func TestAHostThatOnlyIBMsDaemonKnowsIsTakenOver(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		machines, path := w.busyUnderIBM(1)
		w.must(os.Remove(path))
		w.WriteFile(connectorDir+"/hosts.json", fmt.Sprintf(`{"hosts": [{"name": %q, "state": "Allocated", "machineId": %q}]}`, machines[0].Name, machines[0].ID))
		w.restart()
		equal(w, "the hosts", w.states(), counts{"allocated": 1})
		w.windsDown(2 * time.Hour)
	})
}

func TestTheSharedFileOfIBMsPythonPluginGoesByTemplateAndThenByCloud(t *testing.T) {
	t.Parallel()
	for _, theirs := range []string{"big", "small"} {
		t.Run(theirs, func(t *testing.T) {
			on(t, trial.AWS, func(w *world) {
				w.Remove(w.cloud)
				w.cloud = w.addCloud("west", trial.AWS, w.small)
				w.work(2, time.Hour)
				w.leaveAsIBM("aws-db.json")
				other := w.addCloud("east", trial.AWS, &trial.Template{ID: theirs})
				if theirs == "big" {
					other.Config = w.cloud.Config
				}
				w.restart()
				w.pass(10 * time.Minute)
				equal(w, "the hosts", w.borrowed(), counts{"west/small": 2})
				w.windsDown(2 * time.Hour)
				equal(w, "the errors", len(w.errors("")), 0)
			})
		})
	}
}

func TestIBMsHostsAreFoundOnceTheCredentialsAreTheRightOnes(t *testing.T) {
	on(t, trial.AWS, func(w *world) {
		machines, _ := w.busyUnderIBM(2)
		restore := w.cloud.UseOtherAccount()
		w.restart()
		w.pass(time.Minute)
		w.mentions("the error", w.takeoverErrors(), machines[0].ID, "region and credentials")
		restore()
		w.reload()
		w.pass(5 * time.Second)
		equal(w, "the hosts", w.states(), counts{"allocated": 2})
	})
}

func TestScriptsAreGivenTheirOldStateBesideTheNew(t *testing.T) {
	on(t, trial.Script, func(w *world) {
		machines, _ := w.busyUnderIBM(1)
		path := w.WriteFile("state/scripts/"+w.cloud.Name+"/"+w.cloud.Name+"-db.json", `{"version": 2, "requests": [{"requestId": "newer"}]}`)
		w.restart()
		w.restart()
		w.mentions("the scripts' state", w.read(path), `"version": 2`, `"newer"`)
		equal(w, "its records of the host", strings.Count(w.read(path), machines[0].ID+`"`), 1)
	})
}

func TestALargeFleetIsCountedWholeBeforeAnythingIsBought(t *testing.T) {
	const hosts = 400
	onEveryCloud(t, func(w *world) {
		w.small.Max = hosts
		w.Settings["LSB_RC_MAX_INSTANCES_PER_TEMPLATE"] = fmt.Sprint(hosts)
		w.start()
		w.submit(hosts+10, day)
		w.within(time.Hour, "the jobs run", w.running(hosts))
		w.leaveAsIBM(w.cloud.Name + "-db.json")
		w.cloud.Inject(sim.Fault{Class: providers.Throttle, Times: 3})
		w.restart()
		w.within(30*time.Minute, "all have our tags", func() bool { return w.tagged() == hosts })
		equal(w, "the hosts", w.states(), counts{"allocated": hosts})
		equal(w, "instances made", w.cloud.Created(), hosts)
	})
}
