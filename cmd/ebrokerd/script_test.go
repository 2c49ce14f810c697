package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebroker-project/ebroker/internal/test/trial"
)

// TestCommands runs scripts that bring their own files.
func TestCommands(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/offline", func(*premises) {})
}

// TestCommandsOnClouds runs scripts in which $LSF_ENVDIR is a site with the
// template "small" on each of aws, google and azure. Idle hosts stay.
func TestCommandsOnClouds(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/live", func(p *premises) {
		for _, kind := range trial.Kinds {
			p.addCloud(kind)
		}
		p.Settings["LSB_RC_EXTERNAL_HOST_IDLE_TIME"] = "0"
		p.Write()
	})
}

func runScripts(t *testing.T, dir string, furnish func(*premises)) {
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("EBROKER_UPDATE") == "1",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "holds": holds, "joined": joined, "returned": returned,
		},
		Setup: func(env *testscript.Env) error {
			p := newPremises(env.T().(testing.TB))
			furnish(p)
			env.Vars, env.Values[premisesKey{}] = append(env.Vars, p.env...), p
			return nil
		},
	})
}

type premisesKey struct{}

// exits STATUS PROGRAM ARG... runs a program that must fail with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// joined N waits for a daemon in the background to have N hosts, and names one of each provider: $AWS_HOST and so on.
func joined(ts *testscript.TestScript, _ bool, args []string) {
	p := ts.Value(premisesKey{}).(*premises)
	p.await(args[0]+" hosts have joined", func() bool {
		return p.command("ebadmin", "rc", "view").Run() == nil && strconv.Itoa(len(p.hosts("allocated"))) == args[0]
	})
	for _, h := range p.hosts("allocated") {
		ts.Setenv(strings.ToUpper(h.Provider)+"_HOST", h.InstanceID)
	}
}

// returned N waits for it to have returned N hosts, and have none left.
func returned(ts *testscript.TestScript, _ bool, args []string) {
	hosts, err := strconv.Atoi(args[0])
	ts.Check(err)
	ts.Value(premisesKey{}).(*premises).awaitReturn(hosts)
}

// holds FILE checks that stdout is one JSON value with all that the file's has.
// An object may have further keys, since those are added freely.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	var got, want any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &got))
	ts.Check(json.Unmarshal([]byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), &want))
	if !covers(got, want) {
		ts.Fatalf("stdout does not hold %s", args[0])
	}
}

func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			member, present := object[key]
			ok = ok && present && covers(member, value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := range want {
			ok = ok && covers(list[i], want[i])
		}
		return ok
	}
	return reflect.DeepEqual(got, want)
}
