package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const namespaces = unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWPID

// startIsolated starts cmd as process 1 of new namespaces.
func startIsolated(cmd *exec.Cmd) error {
	// As one of the Unshareflags, the mount namespace also has its mounts made private.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Unshareflags: unix.CLONE_NEWNS}
	return cmd.Start()
}

// enter calls f on a thread that has joined the namespaces of p, and that ends
// afterwards. The files, sockets and children that f makes belong to them.
func enter(p *os.Process, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end. While it is held, another has to serve.
			defer runtime.UnlockOSThread()
			done <- enter(p, f)
			return
		}
		var joined error
		err := p.WithHandle(func(pidfd uintptr) {
			joined = unix.Unshare(unix.CLONE_FS)
			if joined == nil {
				joined = unix.Setns(int(pidfd), namespaces|unix.CLONE_NEWNS)
			}
		})
		if err = errors.Join(err, joined); err != nil {
			done <- fmt.Errorf("entering a host: %w", err)
			return
		}
		done <- f()
	}()
	return <-done
}
