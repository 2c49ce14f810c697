package broker

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/providers"
)

func writeHook(t *testing.T, shell string) string {
	path := filepath.Join(t.TempDir(), "hook")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+shell+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func hookOnTwoHosts(program string) fleet.HookCall {
	return fleet.HookCall{Program: program, Timeout: time.Minute, Hosts: []*fleet.Host{
		{Name: "ha", Account: "verif", Instance: providers.Instance{ID: "a", Address: "10.0.0.4"}},
		{Name: "hb", Instance: providers.Instance{ID: "b"}},
	}}
}

func TestResultsOfAHook(t *testing.T) {
	insert := func(entries ...string) string {
		return `sed -i -e '/]/i ` + strings.Join(entries, `' -e '/]/i `) + `' "$2"`
	}
	const aWorks = `{"name": "ha", "result": "succeed", "message": "" }`
	fails := func(id, message string, minutes int) fleet.HookFailure {
		return fleet.HookFailure{InstanceID: id, Message: message, Delay: time.Duration(minutes) * time.Minute}
	}
	for shell, want := range map[string][]fleet.HookFailure{
		`grep -q '"rc_account": "verif"' "$1" && grep -q '"privateIpAddress": "10.0.0.4"' "$1"`: nil,
		insert(aWorks, `{"name": "hb", "result": "SUCCEED"}`):                                   nil,
		insert(aWorks, `{"name": "hb", "result": "failed", "message": "} {"}`):                  {fails("b", "} {", 20)},
		insert(aWorks) + "; echo no DNS >&2; exit 3":                                            {fails("b", "exit status 3: no DNS", 20)},
		`echo '[{"machineId": "a", "result": "fail", "delayOnReturn": 5},]' > "$2"`:             {fails("a", `its result is "fail"`, 5)},
		`echo '{"name": "hb", "result": "fail", "delayOnReturn": -1}' > "$2"`:                   {fails("b", "is negative", 20)},
		`echo '{"delayOnReturn": "2"}' > "$2"; exit 1`:                                          {fails("a", "exit status 1", 2), fails("b", "exit status 1", 2)},
		`echo '{"machines": [' > "$2"`:                                                          {fails("a", "cannot be read", 20), fails("b", "cannot be read", 20)},
	} {
		got := runHook(t.Context(), hookOnTwoHosts(writeHook(t, shell)), nil)
		for i := range min(len(got), len(want)) {
			if strings.Contains(got[i].Message, want[i].Message) {
				got[i].Message = want[i].Message
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", shell, diff)
		}
	}
}

func TestTheLimitOnAHooksOutputGrowsWithItsHosts(t *testing.T) {
	call := hookOnTwoHosts(writeHook(t, `head -c 16777216 /dev/zero | tr '\0' '#' >> "$2"`))
	const want = "output.json: the file is over the limit of 16 MiB"
	if failures := runHook(t.Context(), call, nil); len(failures) != 2 || !strings.HasSuffix(failures[0].Message, want) {
		t.Errorf("the failures are %v, want two with %q", failures, want)
	}
	call.Hosts = slices.Repeat(call.Hosts, 500)
	if failures := runHook(t.Context(), call, nil); len(failures) > 0 {
		t.Errorf("with 1,000 hosts: %s", failures[0].Message)
	}
}

func FuzzAnyOutputOfAHook(f *testing.F) {
	f.Add(emptyResults)
	f.Add(`[{"machineId": "a", "result": "fail", "delayOnReturn": 5} {"name": "\"} {"},]`)
	f.Add(`{"name": "hb", "result": true, "machines": [{"machines": null}]} # "`)
	f.Fuzz(func(t *testing.T, text string) {
		var whole hookResult
		err := parseResults([]byte(text), resultsLimit(1), &whole)
		if _, strict := lenientjson.Parse([]byte(text)); strict == nil {
			if _, broken := errors.AsType[*lenientjson.SyntaxError](err); broken {
				t.Errorf("%q lacks no comma, and gives the error %v", text, err)
			}
		}
	})
}

func FuzzResultsNeedNoCommas(f *testing.F) {
	f.Add("no DNS", uint8(0))
	f.Add(`"} {" \`, uint8(1))
	f.Add("} {", uint8(2))
	f.Fuzz(func(t *testing.T, message string, gap uint8) {
		quoted, _ := json.Marshal(message)
		entry := `{"name": "a", "message": ` + string(quoted) + "}"
		var want, got hookResult
		root, err := lenientjson.Parse([]byte(entry))
		if err != nil || len(lenientjson.Decode(root, &want)) > 0 {
			return
		}
		between := []string{"", "\n", " \r\n\t", ","}[gap%4]
		err = parseResults([]byte(`{"machines": [`+entry+between+entry+"]}"), resultsLimit(2), &got)
		if diff := cmp.Diff([]hookResult{want, want}, got.Machines); diff != "" || err != nil {
			t.Errorf("the error is %v, and the results (-want +got):\n%s", err, diff)
		}
	})
}

func TestAnswersOfThePolicyScript(t *testing.T) {
	const failed = -1
	for shell, want := range map[string]int{
		`cat "$1"`: 4,
		`cat`:      4,
		`grep -q '"targetAlloc": 7' "$1" && echo '{"request": {"newDemand": "2"}}'; echo note >&2`: 2,
		`echo '{"request": {"newDemand": 0}}'`:                                                     0,
		`echo '{"request": {"newDemand": -1}}'`:                                                    failed,
		`echo '{"request": {}}'`:                                                                   failed,
		`echo hello; cat`:                                                                          failed,
		`yes`:                                                                                      failed,
		`cat; exit 1`:                                                                              failed,
	} {
		got, err := askPolicy(t.Context(), fleet.PermitCall{Program: writeHook(t, shell), Demand: 4, Allocated: 2, Requested: 1}, nil)
		if got != max(want, 0) || (err != nil) != (want == failed) {
			t.Errorf("%s allows %d (%v), want %d", shell, got, err, want)
		}
	}
}

func TestADryRunRunsNoHook(t *testing.T) {
	for _, r := range []*rehearsal{nil, {log: slog.New(slog.DiscardHandler)}} {
		program := writeHook(t, `echo >> "$0.runs"`)
		term := &term{Broker: &Broker{rehearsal: r, setup: &setup{cfg: &config.Config{}}}, answers: make(chan core.Event, 2)}
		term.runHooks(context.Background(), fleet.Calls{Hook: []fleet.HookCall{hookOnTwoHosts(program)}, Permit: []fleet.PermitCall{{Program: program}}})
		term.workers.Wait()
		runs, _ := os.ReadFile(program + ".runs")
		if dry := r != nil; len(term.answers) != 2 || dry != (len(runs) == 0) {
			t.Errorf("with a dry run %v, two calls had %d answers and %d runs", dry, len(term.answers), len(runs))
		}
	}
}
