package watch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
)

// process is an entry of /proc. A NUL ends each word of cmdline and environ.
type process struct {
	pid, parent      string
	cmdline, environ []byte
	// terminal is the device number of its controlling terminal, or 0.
	terminal int
}

// The groups are the parent's ID and the terminal, after a name that may hold anything.
var statFields = regexp.MustCompile(`(?s)^.*\) \S (\d+) -?\d+ -?\d+ (-?\d+)`)

// readProcesses gives what it can read of proc, which stands for /proc, and an
// error unless that is everything.
func readProcesses(proc string) ([]process, error) {
	entries, doubt := os.ReadDir(proc)
	var all []process
	for _, entry := range entries {
		pid := entry.Name()
		if _, err := strconv.Atoi(pid); err != nil {
			continue
		}
		cmdline, cmdlineErr := readProcess(proc, pid, "cmdline")
		environ, environErr := readProcess(proc, pid, "environ")
		stat, statErr := readProcess(proc, pid, "stat")
		doubt = cmp.Or(doubt, cmdlineErr, environErr, statErr)
		p := process{pid: pid, cmdline: cmdline, environ: environ}
		if m := statFields.FindSubmatch(stat); m != nil {
			p.parent = string(m[1])
			p.terminal, _ = strconv.Atoi(string(m[2])) // the kernel prints an int
		}
		all = append(all, p)
	}
	if doubt == nil && len(all) == 0 {
		return nil, fmt.Errorf("%s lists no process", proc)
	}
	return all, doubt
}

// readProcess gives nothing for a kernel thread, or a process that has ended.
func readProcess(proc, pid, file string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(proc, pid, file))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil, nil
	}
	return data, err
}

// mayRun is false only if every process could be read, and none is the program.
func mayRun(proc, program string) bool {
	all, err := readProcesses(proc)
	return err != nil || slices.ContainsFunc(all, func(p process) bool {
		path, _, _ := bytes.Cut(p.cmdline, []byte{0})
		return filepath.Base(string(path)) == program
	})
}
