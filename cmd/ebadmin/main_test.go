package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata" // scripts set TZ

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ebroker-project/ebroker/internal/daemon/server"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ebadmin": main, "badmin": main, "bhosts": main})
}

func TestCommands(t *testing.T) { runScripts(t, "testdata/*.txtar", nil) }

func TestHostsHasTheColumnsOfLSF(t *testing.T) {
	capture, err := os.ReadFile(testenv.Shared(t, "data/lsf-outputs/bhosts-rc-w.txt"))
	if err != nil {
		t.Fatal(err)
	}
	headings, _, _ := strings.Cut(string(capture), "\n")
	runScripts(t, "testdata/peers/columns.txtar", map[string]string{"HEADINGS": strings.Join(strings.Fields(headings), " +")})
}

func TestFollowingOverMosquitto(t *testing.T) {
	broker := testenv.StartMosquitto(t, false)
	runScripts(t, "testdata/peers/follow.txtar", map[string]string{"PORT": broker.Port, "PUB": testenv.Peer(t, "mosquitto_pub")})
}

func TestNoCloudSDKIsLinked(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`.*(aws-sdk-go|azure-sdk-for-go|cloud\.google\.com).*`).Find(packages); found != nil {
		t.Errorf("ebadmin imports %s", found)
	}
}

// runScripts gives each script a fake daemon at $EBROKERD_SOCKET, and the
// program's path in $EBADMIN.
func runScripts(t *testing.T, pattern string, variables map[string]string) {
	files, _ := filepath.Glob(pattern)
	program, err := exec.LookPath("ebadmin")
	if err != nil || len(files) == 0 {
		t.Fatalf("there is nothing to run: %v, %q", err, files)
	}
	testscript.Run(t, testscript.Params{
		Files:               files,
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("EBROKER_UPDATE") == "1",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "expand": expand,
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("TZ", "UTC")
			env.Setenv("EBADMIN", program)
			env.Setenv("RECENTLY", time.Now().Add(-time.Hour).Format(time.RFC3339))
			for name, value := range variables {
				env.Setenv(name, value)
			}
			return startDaemon(env)
		},
	})
}

func startDaemon(env *testscript.Env) error {
	socket := filepath.Join(env.WorkDir, "s")
	listener, err := server.Listen(socket)
	if err != nil {
		return err
	}
	env.Setenv("EBROKERD_SOCKET", socket)
	env.Setenv("EBROKERD_STATE_DIR", filepath.Join(env.WorkDir, "state"))
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		_ = server.Serve(ctx, listener, fakeDaemon{env.WorkDir}, slog.New(slog.DiscardHandler)) // a failure fails the script
	})
	env.Defer(func() { cancel(); serving.Wait() })
	return nil
}

// exits STATUS PROGRAM ARG... runs a program that must fail with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// await FILE TEXT waits until a program in the background has written the text.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if text, _ := os.ReadFile(ts.MkAbs(args[0])); strings.Contains(string(text), args[1]) {
			return
		}
	}
	ts.Fatalf("%s lacks %q:\n%s", args[0], args[1], ts.ReadFile(args[0]))
}

// expand FILE... fills in the variables of files.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	for _, file := range args {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}
