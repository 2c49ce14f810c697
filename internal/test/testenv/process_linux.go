package testenv

import (
	"os/exec"
	"syscall"
)

// dieWithParent ends cmd even when the test binary panics or times out, which
// runs no clean-up.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
