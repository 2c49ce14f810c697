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
	"strconv"
	"syscall"
)

// A job shows in the environment of its processes or, should it clear that, in
// the daemon that its scheduler starts for it.
var (
	jobVariables = []string{"LSB_JOBID=", "SLURM_JOB_ID=", "SGE_JOB_SPOOL_DIR="}
	// "slurmstepd infinity" only holds a cgroup open. LSF's res has "-m HOST"
	// and the job's file where it serves one job.
	jobDaemon = regexp.MustCompile(`^(?:slurmstepd: \[\d|(?:[^\x00]*/)?(?:sge_shepherd|res\x00(?:[^\x00]*\x00)*-m\x00))`)
)

// JobRuns looks through proc, which stands for /proc, for a job of LSF, Slurm or
// Grid Engine. It fails if it finds none and could not read every process.
func JobRuns(proc string) (bool, error) {
	entries, doubt := os.ReadDir(proc)
	processes := 0
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		processes++
		cmdline, cmdlineErr := readProcess(proc, entry.Name(), "cmdline")
		environ, environErr := readProcess(proc, entry.Name(), "environ")
		if jobDaemon.Match(cmdline) || hasJobVariable(environ) {
			return true, nil
		}
		doubt = cmp.Or(doubt, cmdlineErr, environErr)
	}
	if doubt == nil && processes == 0 {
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
