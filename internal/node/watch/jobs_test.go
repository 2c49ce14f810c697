package watch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// procWith has a process that has just ended, the one given, and its child. "|" stands for NUL.
func procWith(t *testing.T, cmdline, environ string) string {
	proc := t.TempDir()
	err := errors.Join(os.Mkdir(proc+"/1", 0o755), os.Mkdir(proc+"/20", 0o755), os.Mkdir(proc+"/100", 0o755))
	for file, text := range map[string]string{"20/cmdline": cmdline, "20/environ": environ, "100/stat": "100 (a) S 1 (b) R 20 100 100 0"} {
		err = errors.Join(err, os.WriteFile(proc+"/"+file, []byte(strings.ReplaceAll(text, "|", "\x00")), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	return proc
}

func TestWhichProcessesAreJobs(t *testing.T) {
	for _, c := range []struct {
		cmdline, environ string
		want             bool
	}{
		{"sleep|", "A=1|LSB_JOBID=7|", true},
		{"sleep|", "SLURM_JOB_ID=7|", true},
		{"sleep|", "SGE_JOB_SPOOL_DIR=/x|", true},
		{"slurmstepd: [7.batch]|", "", true},
		{"sge_shepherd-7|-bg|", "", true},
		{"/opt/lsf/etc/res|-d|/opt/lsf/conf|-m|head|/home/u/.lsbatch/1.7|", "", true},
		{"/opt/lsf/etc/res|-d|/opt/lsf/conf|", "", false},
		{"/usr/sbin/slurmstepd|infinity|", "", false},
		{"/usr/bin/postgres|-m|", "", false},
		{"grep|sge_shepherd|", "NOT_LSB_JOBID=7|A=SLURM_JOB_ID=7|", false},
	} {
		if got, err := JobRuns(procWith(t, c.cmdline, c.environ)); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}

func TestADaemonWhoseJobHasEndedIsNoJob(t *testing.T) {
	proc := procWith(t, "slurmstepd: [7.batch]|", "SLURM_JOB_ID=7|")
	if err := os.RemoveAll(proc + "/100"); err != nil {
		t.Fatal(err)
	}
	if got, err := JobRuns(proc); got || err != nil {
		t.Errorf("got %t, %v", got, err)
	}
}

func TestNoJobIsProvedOnlyByReadingEveryProcess(t *testing.T) {
	unreadable := procWith(t, "sleep|", "")
	if err := os.Mkdir(unreadable+"/1/environ", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, proc := range []string{unreadable, t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		if _, err := JobRuns(proc); err == nil {
			t.Errorf("%s gives no error", proc)
		}
	}
}

func TestARealProcessIsSeenUntilItEnds(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has this /proc")
	}
	job := exec.Command(testenv.Peer(t, "sh"), "-c", "echo; read line")
	job.Env = []string{"LSB_JOBID=7"}
	_, inErr := job.StdinPipe()
	started, outErr := job.StdoutPipe()
	stop := testenv.Start(t, job)
	_, readErr := started.Read(make([]byte, 1))
	proc, pid := t.TempDir(), strconv.Itoa(job.Process.Pid)
	if err := errors.Join(inErr, outErr, readErr, os.Symlink("/proc/"+pid, filepath.Join(proc, pid))); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		if got, err := JobRuns(proc); got != want || err != nil {
			t.Errorf("got %t, %v; want %t", got, err, want)
		}
		stop()
	}
}
