package main

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/lab"
)

const oneHostSlurm = `ClusterName=lab
SlurmctldHost=head(10.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/var/spool
SlurmdSpoolDir=/var/spool
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MessageTimeout=1
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=head NodeAddr=10.0.0.1
PartitionName=all Nodes=ALL Default=YES
`

func TestWatchOutwaitsARealSlurmJob(t *testing.T) {
	l := lab.New(t, "slurmctld", "slurmd", "sbatch")
	l.Install("./cmd/ebnode")
	host := l.Head
	host.Write("/etc/slurm/slurm.conf", oneHostSlurm)
	host.Write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n") // unused, but there is no cgroup to detect
	stopController := host.Start("slurmctld", "-D")
	host.Start("slurmd", "-D")
	l.Wait("the host joins", func() bool {
		state, _ := host.Try("sinfo", "--noheader", "--format=%t")
		return state == "idle"
	})
	host.Start("sh", "-c", "exec ebnode watch --metadata-url http://127.0.0.1:1 --scheduler slurm --after 1s --shutdown 'echo down >>did' 2>log/watch")
	logged := func(text string) {
		t.Helper()
		l.Wait("watch logs: "+text, func() bool { return strings.Contains(l.Read(lab.Logs+"/watch"), text) })
	}
	did := func() string { return l.Read(lab.Shared + "/did") }
	logged("is a member")

	// The job clears its environment, so only its slurmstepd gives it away.
	host.Run("sbatch", "--wrap", "exec env -i /bin/sh -c 'echo started >did; until [ -e end ]; do sleep 0.1; done; echo ended >>did'")
	l.Wait("the job starts", func() bool { return did() != "" })
	stopController()
	logged("a job runs here")

	host.Run("touch", "end")
	l.Wait("the host is shut down", func() bool { return strings.Contains(did(), "down") })
	if got := did(); got != "started\nended\ndown\n" {
		t.Errorf("the order was %q", got)
	}
}
