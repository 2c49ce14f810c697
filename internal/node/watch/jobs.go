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

// A job shows in the environment of its processes or, should it clear that, as
// the child of a daemon that its scheduler starts for it. The daemon alone is
// no job: slurmstepd stays until it can report the end to its controller.
var (
	jobVariables = []string{"LSB_JOBID=", "SLURM_JOB_ID=", "SGE_JOB_SPOOL_DIR="}
	// "slurmstepd infinity" only holds a cgroup open. LSF's res has "-m HOST"
	// and the job's file where it serves one job.
	jobDaemon = regexp.MustCompile(`^(?:slurmstepd: \[\d|(?:[^\x00]*/)?(?:sge_shepherd|res\x00(?:[^\x00]*\x00)*-m\x00))`)
	// The group is the parent's ID, after a name that may hold anything.
	statParent = regexp.MustCompile(`(?s)^.*\) \S (\d+) `)
)

// JobRuns looks through proc, which stands for /proc, for a job of LSF, Slurm or
// Grid Engine. It fails if it finds none and could not read every process.
func JobRuns(proc string) (bool, error) {
	entries, doubt := os.ReadDir(proc)
	isDaemon := map[string]bool{}
	var parents []string
	for _, entry := range entries {
		pid := entry.Name()
		if _, err := strconv.Atoi(pid); err != nil {
			continue
		}
		cmdline, cmdlineErr := readProcess(proc, pid, "cmdline")
		environ, environErr := readProcess(proc, pid, "environ")
		stat, statErr := readProcess(proc, pid, "stat")
		doubt = cmp.Or(doubt, cmdlineErr, environErr, statErr)
		isDaemon[pid] = jobDaemon.Match(cmdline)
		if !isDaemon[pid] && hasJobVariable(environ) {
			return true, nil
		}
		if m := statParent.FindSubmatch(stat); m != nil {
			parents = append(parents, string(m[1]))
		}
	}
	if slices.ContainsFunc(parents, func(pid string) bool { return isDaemon[pid] }) {
		return true, nil
	}
	if doubt == nil && len(isDaemon) == 0 {
		return false, fmt.Errorf("%s lists no process", proc)
	}
	return false, doubt
}

// readProcess gives nothing for a kernel thread, or a process that has ended.
func readProcess(proc, pid, file string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(proc, pid, file))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil, nil
	}
	return data, err
}

func hasJobVariable(environ []byte) bool {
	for entry := range bytes.SplitSeq(environ, []byte{0}) {
		for _, variable := range jobVariables {
			if bytes.HasPrefix(entry, []byte(variable)) {
				return true
			}
		}
	}
	return false
}
