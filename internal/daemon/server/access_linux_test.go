package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func TestAnotherUserSteersOnlyFromTheGroup(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	const uid, admins = 61001, 61002
	curl := testenv.Peer(t, "curl")
	many := make([]uint32, 300)
	for i := range many {
		many[i] = admins - uint32(i)
	}
	for name, c := range map[string]struct {
		user    syscall.Credential
		allowed bool
	}{
		"its first group":      {syscall.Credential{Uid: uid, Gid: admins}, true},
		"one of its many":      {syscall.Credential{Uid: uid, Gid: uid, Groups: many}, true},
		"none of its many":     {syscall.Credential{Uid: uid, Gid: uid, Groups: many[1:]}, false},
		"root's group":         {syscall.Credential{Uid: uid, Gid: 0}, false},
		"a uid of that number": {syscall.Credential{Uid: admins, Gid: uid}, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.Chmod(filepath.Dir(dir), 0o755); err != nil {
				t.Fatal(err)
			}
			var backend fakeBackend
			var logged strings.Builder
			socket := filepath.Join(dir, "s")
			listener := mustListen(t, socket)
			ctx, stop := context.WithCancel(t.Context())
			served := make(chan error)
			go func() {
				served <- Serve(ctx, listener, &backend, slog.New(slog.NewTextHandler(&logged, nil)), Group{"ops", admins})
			}()
			ask := func(path string, args ...string) (reply string, pid int) {
				cmd := exec.Command(curl, append(args, "-sS", "--noproxy", "*", "--unix-socket", socket, "http://ebrokerd"+path)...)
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &c.user}
				output, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("curl: %v\n%s", err, output)
				}
				return string(output), cmd.Process.Pid
			}

			read, _ := ask(api.PathInfo)
			reply, pid := ask(api.PathSteer, "-d", `{"verb":"poll"}`)
			stop()
			if err := <-served; err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(read, `"cluster"`) {
				t.Errorf("reading gave %s", read)
			}
			if refused := strings.Contains(reply, "only root, group ops and"); refused == c.allowed || (len(backend.orders) == 1) != c.allowed {
				t.Errorf("steering gave %s, and the daemon got %v", reply, backend.orders)
			}
			if who := fmt.Sprintf("uid=%d pid=%d", c.user.Uid, pid); !strings.Contains(logged.String(), who) {
				t.Errorf("the log lacks %s:\n%s", who, &logged)
			}
		})
	}
}

func TestFindGroup(t *testing.T) {
	dir := t.TempDir()
	getent := "#!/bin/sh\n[ \"$3\" = 'in ldap' ] && echo 'in ldap:*:7001:ann,bob'\n"
	if err := os.WriteFile(filepath.Join(dir, "getent"), []byte(getent), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for name, id := range map[string]int{"root": 0, "61002": 61002, "in ldap": 7001} {
		if g, err := FindGroup(t.Context(), name); err != nil || g != (Group{name, id}) {
			t.Errorf("%q gives %v, %v; want %d", name, g, err, id)
		}
	}
	for _, name := range []string{"no such group", "-1", "99999999999"} {
		if g, err := FindGroup(t.Context(), name); err == nil || !strings.Contains(err.Error(), "EBROKERD_ADMIN_GROUP") {
			t.Errorf("%q gives %v, %v", name, g, err)
		}
	}
}

func TestOnlyAUnixSocketNamesItsPeer(t *testing.T) {
	conn, _ := net.Pipe()
	if who, err := identify(conn); err == nil {
		t.Errorf("got %v", who)
	}
}

func TestAnotherUserCannotKeepTheSocketsPath(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be another user")
	}
	dir := t.TempDir()
	socket := filepath.Join(dir, "s")
	mustListen(t, socket)
	if err := errors.Join(os.Chmod(dir, 0o777|os.ModeSticky), os.Lchown(socket, 61001, 61001)); err != nil {
		t.Fatal(err)
	}
	mustListen(t, socket)
}
