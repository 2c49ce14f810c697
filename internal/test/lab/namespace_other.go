//go:build !linux

package lab

import (
	"errors"
	"os"
	"os/exec"
)

func startIsolated(*exec.Cmd) error { return errors.ErrUnsupported }

func enter(*os.Process, func() error) error { return errors.ErrUnsupported }
