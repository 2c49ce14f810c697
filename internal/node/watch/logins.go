package watch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"syscall"
)

// LoggedIn looks for a login among the processes in proc, and in the login table
// utmp, which newer systems do not keep. It fails if it finds none and could not
// read both.
func LoggedIn(proc, utmp string) (bool, error) {
	all, procErr := readProcesses(proc)
	listed, utmpErr := listsLogin(utmp)
	if listed || slices.ContainsFunc(all, process.isLogin) {
		return true, nil
	}
	return false, cmp.Or(procErr, utmpErr)
}

// loginTitle is that of a login shell, or of an SSH session, which may have no terminal.
var loginTitle = regexp.MustCompile(`^(?:-\w|sshd(?:-session)?: \S+(?:@| \[priv\]))`)

// isLogin passes over a process that only holds a console, as getty does.
func (p process) isLogin() bool {
	const firstPseudoTerminal, lastPseudoTerminal = 136, 143
	major := p.terminal >> 8 & 0xfff
	return (firstPseudoTerminal <= major && major <= lastPseudoTerminal) || loginTitle.Match(p.cmdline)
}

// listsLogin passes over a record whose process has ended, as who does.
func listsLogin(utmp string) (bool, error) {
	const userProcess = 7
	data, err := os.ReadFile(utmp)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case len(data)%utmpRecordSize() != 0:
		return false, fmt.Errorf("%s is not a table of logins", utmp)
	}
	for record := range slices.Chunk(data, utmpRecordSize()) {
		kind, pid := binary.NativeEndian.Uint16(record), int(binary.NativeEndian.Uint32(record[4:]))
		if kind == userProcess && (pid == 0 || !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)) {
			return true, nil
		}
	}
	return false, nil
}

func utmpRecordSize() int {
	if runtime.GOARCH == "arm64" {
		return 400
	}
	return 384
}
