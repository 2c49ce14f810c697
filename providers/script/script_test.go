package script

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/internal/test/providertest"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// rig is a provider on real scripts, each of which logs its input.
type rig struct {
	*testing.T
	providers.Provider
	settings *Settings
	launch   providers.Launch
}

const (
	twoRun = `{"requests": [{"requestId": "7", "status": "complete", "machines": [
		{"machineId": "a", "name": "ha", "result": "succeed"}, {"machineId": 12, "name": "hb", "result": "succeed", "launchtime": ""}]}]}`
	bothHosts = `{"machines":[{"name":"ha","machineId":"a"},{"name":"hb","machineId":"12"}]}`
)

func newRig(t *testing.T) *rig {
	site := scriptproto.Site{Name: "third", Cluster: "lab", ScriptDir: t.TempDir(), DataDir: filepath.Join(t.TempDir(), "data"), Options: "-Dhttps.proxyPassword=hunter2"}
	r := &rig{T: t, settings: &Settings{Site: site, Timeout: time.Minute}}
	r.launch = providers.Launch{Ownership: providers.Ownership{Account: "verif", Launch: "token"}, Template: &templates.Template{ID: "small"}, Count: 2}
	r.replies(scriptproto.RequestMachines, `{"requestId": 7}`)
	r.replies(scriptproto.GetRequestStatus, twoRun)
	r.replies(scriptproto.GetReturnRequests, `{"requests": []}`)
	r.replies(scriptproto.RequestReturnMachines, `{"requestId": "back"}`)
	r.restart()
	return r
}

func (r *rig) restart() { r.Provider, _ = r.settings.Open(providers.Options{}) }

func (r *rig) does(op scriptproto.Operation, shell string) {
	text := "#!/bin/sh\n[ \"$1\" = -f ] && { cat \"$2\"; echo; } >> \"$0.log\"\n" + shell + "\n"
	if err := os.WriteFile(filepath.Join(r.settings.ScriptDir, op.Script()), []byte(text), 0o755); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) replies(op scriptproto.Operation, reply string) { r.does(op, "cat <<'.'\n"+reply+"\n.") }

// inputs are those that a script has had since the last look.
func (r *rig) inputs(op scriptproto.Operation) []string {
	log := filepath.Join(r.settings.ScriptDir, op.Script()+".log")
	defer os.Remove(log)
	text, _ := os.ReadFile(log)
	return strings.Fields(string(text))
}

func equal[T any](r *rig, what string, got, want T) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) snapshot(q providers.Query) providers.Snapshot {
	r.Helper()
	s, err := r.Snapshot(r.Context(), q)
	if err != nil {
		r.Fatal(err)
	}
	return s
}

func (r *rig) order() providers.Query {
	r.Helper()
	launched, err := r.Launch(r.Context(), r.launch)
	r.launch.Handle = launched.Handle
	if err != nil {
		r.Fatal(err)
	}
	return providers.Query{Launches: []providers.Launch{r.launch}}
}

func (r *rig) start() []providers.Instance { return r.snapshot(r.order()).Instances }

func (r *rig) states() (states []providers.State) {
	for _, in := range r.snapshot(providers.Query{}).Instances {
		states = append(states, in.State)
	}
	return states
}

func codes(errs []*providers.Error) (list []string) {
	for _, e := range errs {
		list = append(list, e.Code)
	}
	return list
}

func TestScriptsGetIBMsArgumentsAndEnvironment(t *testing.T) {
	r := newRig(t)
	r.does(scriptproto.RequestMachines, `echo "{\"requestId\": \"$PROVIDER_NAME $PRO_DATA_DIR $SCRIPT_OPTIONS\"}"`)
	r.order()
	equal(r, "the environment", r.launch.Handle, "third "+r.settings.DataDir+" -Dhttps.proxyPassword=hunter2 -DclusterName=lab")
	equal(r, "the input", r.inputs(scriptproto.RequestMachines), []string{`{"template":{"templateId":"small","machineCount":2},"rc_account":"verif"}`})
	stored, _ := json.Marshal(r.settings)
	equal(r, "the stored settings hold the password", strings.Contains(string(stored), "hunter2"), false)
}

func TestScriptsRunOneAtATime(t *testing.T) {
	r := newRig(t)
	r.does(scriptproto.RequestMachines, `mkdir busy && sleep 0.05 && rmdir busy && echo '{"requestId": "1"}'`)
	var calls sync.WaitGroup
	for range 5 {
		p, _ := r.settings.Open(providers.Options{})
		calls.Go(func() {
			if _, err := p.Launch(t.Context(), r.launch); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

func TestEveryHostIsSentWhateverTheQuery(t *testing.T) {
	r := newRig(t)
	r.snapshot(providers.Query{})
	equal(r, "the calls with no book", r.inputs(scriptproto.GetReturnRequests), []string{})
	hosts := r.start()
	r.restart()
	r.snapshot(providers.Query{})
	r.snapshot(providers.Query{Expected: providertest.Expect(hosts[:1])})
	equal(r, "the inputs", r.inputs(scriptproto.GetReturnRequests), []string{bothHosts, bothHosts, bothHosts})

	book := filepath.Join(r.settings.DataDir, bookFile)
	equal(r, "damaging the book", os.Truncate(book, 40), nil)
	equal(r, "the warnings", codes(r.snapshot(providers.Query{}).Warnings), []string{"StateDamaged"})
	r.snapshot(providers.Query{})
	r.snapshot(providers.Query{Expected: providertest.Expect(hosts)})
	equal(r, "the inputs after the damage", r.inputs(scriptproto.GetReturnRequests), []string{bothHosts})
	kept, _ := filepath.Glob(book + ".damaged-*")
	equal(r, "the books kept aside", len(kept), 1)
}

func TestNoListIsSentWhileARequestCannotBeRead(t *testing.T) {
	r := newRig(t)
	r.does(scriptproto.GetRequestStatus, "exit 1")
	_, err := r.Snapshot(t.Context(), r.order())
	equal(r, "the snapshot fails", err != nil, true)
	equal(r, "the inputs", r.inputs(scriptproto.GetReturnRequests), []string{})
}

func TestFailuresOfALaunch(t *testing.T) {
	for shell, want := range map[string]struct {
		class providers.Class
		text  string
	}{
		`echo '{"requestId": null, "message": "None. Error Code: InsufficientInstanceCapacity"}'; exit 1`: {providers.Capacity, "InsufficientInstanceCapacity: requestMachines.sh: None."},
		`echo '{"status": "error", "message": "Error Code: AuthFailure"}'`:                                {providers.Auth, "AuthFailure"},
		`echo Java not installed; exit 1`:                                                                 {providers.BadTemplate, "Java not installed"},
		`echo "no proxy takes hunter2" >&2; exit 1`:                                                       {providers.BadTemplate, "no proxy takes ***"},
		`echo '{"error": "no such flavor"}'; exit 1`:                                                      {providers.BadTemplate, "no such flavor"},
		`echo fine`:                {providers.Transient, `only "fine"`},
		`echo '{}'`:                {providers.Transient, "no requestId"},
		`echo '{"requestId": []}'`: {providers.Transient, "cannot be read"},
		`sh -c 'kill -9 $$'`:       {providers.Transient, "ScriptFailed"},
		`sleep 600`:                {providers.Transient, "did not finish within"},
	} {
		r := newRig(t)
		if shell == "sleep 600" {
			r.settings.Timeout = 50 * time.Millisecond
			r.restart()
		}
		r.does(scriptproto.RequestMachines, shell)
		_, err := r.Launch(t.Context(), r.launch)
		if e, _ := errors.AsType[*providers.Error](err); e == nil || e.Class != want.class || !strings.Contains(e.Error(), want.text) {
			t.Errorf("%s gave %#v, want class %s and %q", shell, err, want.class, want.text)
		}
	}
}

func TestOddRepliesAreUsedAndReported(t *testing.T) {
	for _, c := range []struct {
		reply, warning string
		state          providers.State
		finished       int
	}{
		{"Welcome!\n" + twoRun + "\nBye", "ScriptNoise", providers.Running, 1},
		{strings.Replace(twoRun, "complete", "pondering", 1), "UnknownStatus", providers.Running, 0},
		{strings.Replace(twoRun, "succeed", "perhaps", 1), "UnknownResult", providers.Starting, 1},
	} {
		r := newRig(t)
		r.replies(scriptproto.GetRequestStatus, c.reply)
		s := r.snapshot(r.order())
		equal(r, c.warning, []any{codes(s.Warnings), s.Instances[0].State, len(s.Finished)}, []any{[]string{c.warning}, c.state, c.finished})
	}
}

func TestALateShortageHasItsCode(t *testing.T) {
	r := newRig(t)
	r.replies(scriptproto.GetRequestStatus, `{"message": "Error Code: InsufficientCapacity", "requests": [{"requestId": "7", "status": "complete", "machines": []}]}`)
	e := r.snapshot(r.order()).Finished[0].Errors[0]
	equal(r, "the error", []any{e.Class, e.Code}, []any{providers.Capacity, "InsufficientCapacity"})
}

func TestAHostThatHasRunIsNotFailedByItsRequest(t *testing.T) {
	r := newRig(t)
	running := strings.Replace(twoRun, "complete", "running", 1)
	r.replies(scriptproto.GetRequestStatus, running)
	r.start()
	r.replies(scriptproto.GetRequestStatus, strings.ReplaceAll(running, "succeed", "fail"))
	equal(r, "the states", r.states(), []providers.State{providers.Running, providers.Running})
}

func TestReclaims(t *testing.T) {
	r := newRig(t)
	r.start()
	r.replies(scriptproto.GetReturnRequests, `{'requests': [{'machine': 'ha', 'gracePeriod': 120}, {'machine': 'hb', 'machineId': '12', 'gracePeriod': 0}]}`)
	hosts := r.snapshot(providers.Query{}).Instances
	equal(r, "the host under notice", []any{hosts[0].State, time.Until(hosts[0].ReclaimAt).Round(time.Minute)}, []any{providers.Running, 2 * time.Minute})
	equal(r, "the host that is taken", []any{hosts[1].State, hosts[1].Fault.Class}, []any{providers.Stopped, providers.Reclaimed})

	r.replies(scriptproto.RequestReturnMachines, `{"status": "complete"}`)
	equal(r, "the failures", r.Terminate(t.Context(), hosts[1:]), nil)
	equal(r, "the states", r.states(), []providers.State{providers.Running, providers.Gone})
}

// IBM's newer AWS plug-in replies so when it was throttled, or one ID was unknown.
func TestAReturnThatNamesNoMachineIsRepeatedInSmallerParts(t *testing.T) {
	r := newRig(t)
	hosts := r.start()
	r.replies(scriptproto.GetRequestStatus, `{"requests": [{"requestId": "back", "status": "complete", "machines": []}]}`)
	for _, calls := range []int{1, 1, 2} {
		equal(r, "the failures", r.Terminate(t.Context(), hosts), nil)
		equal(r, "the calls", len(r.inputs(scriptproto.RequestReturnMachines)), calls)
		equal(r, "the states", r.states(), []providers.State{providers.Running, providers.Running})
	}
	r.Terminate(t.Context(), hosts)
	s := r.snapshot(providers.Query{})
	equal(r, "at last", []any{s.Instances[0].State, codes(s.Warnings)}, []any{providers.Running, []string{"ReturnUnconfirmed"}})
	r.obey(s.Warnings[0])
	states := r.states()
	slices.Sort(states)
	equal(r, "the states once one is vouched for", states, []providers.State{providers.Gone, providers.Running})
}

// obey runs the command with which a warning ends.
func (r *rig) obey(warning *providers.Error) {
	_, arguments, _ := strings.Cut(warning.Message, ": echo ")
	if err := exec.Command("/bin/sh", "-c", "echo "+arguments).Run(); err != nil {
		r.Fatal(err)
	}
}

// age makes the requests in the book two hours old.
func (r *rig) age() {
	err := r.Provider.(*provider).withBook(r.Context(), func(b *book) {
		for _, request := range b.Requests {
			request.At = request.At.Add(-2 * time.Hour)
		}
	})
	if err != nil {
		r.Fatal(err)
	}
}

func TestTheMachinesOfAnOldRequestAreNotForgotten(t *testing.T) {
	r := newRig(t)
	r.order()
	r.age()
	r.does(scriptproto.GetRequestStatus, "exit 1")
	equal(r, "the warnings", codes(r.snapshot(providers.Query{}).Warnings), []string{"RequestOverdue"})
	r.replies(scriptproto.GetRequestStatus, twoRun)
	equal(r, "the states", r.states(), []providers.State{providers.Running, providers.Running})
}

func TestARequestThatThePluginHasLostCanBeForgotten(t *testing.T) {
	r := newRig(t)
	r.order()
	r.age()
	r.does(scriptproto.GetRequestStatus, "exit 1")
	r.obey(r.snapshot(providers.Query{}).Warnings[0])
	equal(r, "the warnings", codes(r.snapshot(providers.Query{}).Warnings), nil)
}

func TestOutputThatNeverEndsIsRefusedAtItsLimit(t *testing.T) {
	r := newRig(t)
	r.does(scriptproto.RequestMachines, `exec yes '{"requestId": '`)
	_, err := r.Launch(r.Context(), r.launch)
	if e := providers.AsError(err); e == nil || e.Class != providers.Transient || !strings.Contains(e.Message, "limit of 64 MiB") {
		t.Errorf("the error is %v, want a transient one that names the limit", err)
	}
}
