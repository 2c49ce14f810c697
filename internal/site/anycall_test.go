package site_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/test/trial"
	"github.com/ebroker-project/ebroker/providers"
)

// neverCalls are the kinds of call that a provider does not make. Each story checks that.
var neverCalls = map[*trial.Kind][]sim.Op{
	trial.AWS:    {sim.OpPoll},
	trial.Google: {sim.OpHealth},
	trial.Azure:  {sim.OpHealth, sim.OpPoll},
	trial.Script: {sim.OpSignIn, sim.OpLookup, sim.OpHealth, sim.OpConsole, sim.OpOther},
}

// provocation makes the daemon need a kind of call.
type provocation struct {
	name string
	op   sim.Op
	// provoke is played with the fault on, and jobs on the hosts that it is given.
	// Every story has launches, listings and a return besides.
	provoke func(w *world, busy []sim.Machine)
	// dispensable says that the daemon must go on with its other work meanwhile.
	dispensable bool
}

var provocations = []provocation{
	{name: "sign-in", op: sim.OpSignIn, provoke: func(w *world, _ []sim.Machine) { w.pass(time.Hour) }}, // a token's life
	{name: "launch", op: sim.OpLaunch},
	{name: "list", op: sim.OpList},
	{name: "poll", op: sim.OpPoll},
	{name: "terminate", op: sim.OpTerminate, dispensable: true},
	{name: "health", op: sim.OpHealth, dispensable: true},
	{name: "availability", op: sim.OpAvailability, provoke: emptyCaches, dispensable: true},
	{name: "other", op: sim.OpOther, provoke: emptyCaches},
	{name: "console", op: sim.OpConsole, provoke: failABoot, dispensable: true},
	{name: "lookup of every host", op: sim.OpLookup, provoke: func(w *world, _ []sim.Machine) {
		defer w.cloud.Inject(sim.Fault{Op: sim.OpList, Pretend: true})()
		w.pass(10 * time.Minute)
	}},
	{name: lookupOfOne, op: sim.OpLookup, dispensable: true, provoke: func(w *world, busy []sim.Machine) {
		w.cloud.Update(busy[0].ID, func(m *sim.Machine) { m.Tags = nil })
	}},
}

const lookupOfOne = "lookup of one host"

func emptyCaches(w *world, _ []sim.Machine) { w.restart() }

func failABoot(w *world, _ []sim.Machine) {
	w.steer(api.Steering{Verb: api.Request, Template: "broken", Count: 1})
	w.pass(hostTimeout + 3*time.Minute)
	equal(w, "the hosts that never joined, and are left", w.byTemplate()["broken"], 0)
	equal(w, "the error's code", w.theError(providers.Timeout).Code, "HostTimeout")
}

func TestACloudThatHangsOrPretendsForAnyCallCostsNoJobAndLeaksNothing(t *testing.T) {
	offerWebIdentity(t)
	for _, p := range provocations {
		for name, fault := range map[string]sim.Fault{"hangs": {Op: p.op, Hang: true}, "pretends": {Op: p.op, Pretend: true}} {
			kinds := slices.DeleteFunc(slices.Clone(everyProvider), func(kind *trial.Kind) bool {
				// An empty reply is how EC2 denies an instance that it has just dropped.
				denies := kind == trial.AWS && p.name == lookupOfOne && fault.Pretend
				return denies || slices.Contains(neverCalls[kind], p.op)
			})
			t.Run(p.name+" "+name, func(t *testing.T) { onEach(t, kinds, func(w *world) { p.play(w, fault) }) })
		}
	}
}

func (p provocation) play(w *world, fault sim.Fault) {
	w.Settings["LSB_RC_UPDATE_INTERVAL"], w.Settings["LSB_RC_QUERY_INTERVAL"] = "30", "90"
	switch kind := w.cloud.Kind; {
	case kind == trial.AWS && p.op == sim.OpSignIn:
		w.cloud.Config["AWS_CREDENTIAL_FILE"] = nil // keys in a file need no sign-in
	case kind == trial.AWS && p.op == sim.OpAvailability && fault.Pretend:
		p.dispensable = false // an empty reply is how EC2 says that it does not sell a type
	case kind == trial.Google && p.op == sim.OpOther:
		w.small.Keys = trial.Keys{"launchTemplateId": "base"} // nothing else is read for a launch
	}
	w.small.Spot = true // for the calls on notices and prices
	broken := &trial.Template{ID: "broken", HighMem: true, Keys: trial.Keys{"attributes": map[string][2]string{"ncpus": {"Numeric", "1"}}}}
	w.cloud.Templates = append(w.cloud.Templates, broken)
	w.boot = func(m sim.Machine) time.Duration {
		if w.cloud.Pool(broken).Covers(m.Pool) {
			return queue.Never
		}
		return bootTime
	}
	long := 50 * time.Minute
	if p.op == sim.OpSignIn {
		long += time.Hour
	}
	busy := w.work(2, long)
	w.submit(1, time.Minute)
	w.within(5*time.Minute, "a third host works", func() bool { return w.queue.Counts().Finished == 1 })

	before := w.cloud.Calls(p.op)
	mend := w.cloud.Inject(fault)
	if p.provoke != nil {
		p.provoke(w, busy)
	}
	w.submit(3, 10*time.Minute)
	w.pass(25 * time.Minute)
	if w.cloud.Calls(p.op) == before {
		w.Error("the fault has struck no call")
	}
	for _, m := range busy {
		equal(w, "a busy host's state", w.host(m).State, "allocated")
	}
	if p.dispensable {
		equal(w, "jobs finished under the fault", w.queue.Counts().Finished, 4)
	}
	if p.dispensable && p.op != sim.OpTerminate {
		equal(w, "the hosts that are not yet seen gone", w.byTemplate(), counts{"small": len(busy)})
	}

	mend()
	w.windsDown(8 * time.Hour)
	equal(w, "jobs requeued", w.queue.Counts().Requeued, 0)
	for _, op := range neverCalls[w.cloud.Kind] {
		equal(w, "calls of kind "+string(op), w.cloud.Calls(op), 0)
	}
}

// offerWebIdentity leaves AWS's default chain one source: the simulated STS.
func offerWebIdentity(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("jwt"), 0o600); err != nil {
		t.Fatal(err)
	}
	for key, value := range map[string]string{
		"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/broker", "AWS_ENDPOINT_URL_STS": "https://aws.test",
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(key, value)
	}
}
