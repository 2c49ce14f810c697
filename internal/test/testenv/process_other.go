//go:build !linux

package testenv

import "os/exec"

// dieWithParent does nothing, because only Linux offers it.
func dieWithParent(*exec.Cmd) {}
