package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/node/metadata/metadatatest"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/test/lab"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// The cluster's slurm.conf includes a file from the folder above its own.
const dynamicSlurm = `ClusterName=lab
SlurmctldHost=head(10.0.0.1)
SlurmUser=root
MessageTimeout=2
AuthType=auth/none
CredType=cred/none
StateSaveLocation=/var/spool
SlurmdSpoolDir=/var/spool
SlurmdLogFile=/shared/log/slurmd
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
MaxNodeCount=4
TreeWidth=65533
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
Include ../gpus.conf
PartitionName=all Nodes=ALL Default=YES
`

// staysAMember gives the watcher a few rounds to change its mind.
func (i image) staysAMember() {
	i.t.Helper()
	i.watchSays("is a member")
	time.Sleep(1500 * time.Millisecond)
	i.expect("the end of the log", i.Head.Run("sh", "-c", "tail -n1 "+watchLog+" | grep -o 'is a member'"), "is a member")
	i.expect("the list of shutdowns", i.Read(lab.ShutDown), "")
}

// rewatch shortens the hour, once the host has joined.
func (i image) rewatch(scheduler string) {
	i.t.Helper()
	i.Head.Start("sh", "-c", `exec ebnode watch --after 2s --shutdown "$EBNODE_SHUTDOWN" --scheduler `+scheduler+" 2>>"+watchLog)
}

// provesNothing checks the first thing that a watcher logs, where the scheduler cannot answer.
func (i image) provesNothing(scheduler, want string, env ...string) {
	i.t.Helper()
	log := lab.Logs + "/unproven"
	i.Head.Write(log, "")
	stop := i.Head.Start(append(env, "sh", "-c", `exec ebnode watch --after 100ms --shutdown "$EBNODE_SHUTDOWN" --scheduler `+scheduler+" 2>"+log)...)
	defer stop()
	i.Wait("the watcher has asked", func() bool { return i.Read(log) != "" })
	if said := i.Read(log); !strings.Contains(said, want) {
		i.t.Errorf("with %q, the watcher says: %s", env, said)
	}
}

func TestRealSlurmHostJoinsFromASharedFolderAndEndsOnceItIsLost(t *testing.T) {
	const clusterGres = "NodeName=own[1-4] Name=gpu File=/dev/nvidia[0-7]\n"
	i := newImage(t, "slurmctld", "slurmd", "srun")
	i.Head.Write(sharedConf+"/slurm/slurm.conf", dynamicSlurm)
	i.Head.Write(sharedConf+"/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
	i.Head.Write(sharedConf+"/slurm/gres.conf", clusterGres)
	i.Head.Write(sharedConf+"/gpus.conf", "GresTypes=gpu\n")
	i.Head.Run("sh", "-ec", "rm -rf /etc/slurm; ln -s "+sharedConf+"/slurm /etc/slurm; cp -a /dev/null /dev/nvidia0")
	i.provesNothing("slurm", "has never answered")
	i.Head.Write("/run/empty.conf", "")
	i.provesNothing("slurm", "cannot tell", "SLURM_CONF=/run/empty.conf")
	i.Head.Start("slurmctld", "-D")
	l := launchOf(t, "slurm")
	l.Template.UserData = nil
	i.mustBoot(l)
	i.Wait("the host joins", func() bool {
		state, _ := i.Head.Try("sinfo", "--noheader", "--format=%t")
		return state == "idle"
	})
	i.expect("the job's GPUs", i.Head.Run("srun", "--gres=gpu:1", "printenv", "CUDA_VISIBLE_DEVICES"), "0")
	// Each node gives a job its own SLURM_CONF, so the private one reaches no other node.
	i.expect("the job's SLURM_CONF", i.Head.Run("SLURM_CONF=/etc/slurm/slurm.conf", "srun", "printenv", "SLURM_CONF"), "/run/ebnode/slurm"+sharedConf+"/slurm/slurm.conf")
	i.expect("the cluster's gres.conf", i.Read(sharedConf+"/slurm/gres.conf"), clusterGres)

	i.rewatch("slurm")
	i.Head.Run("scontrol", "update", "NodeName=head", "State=DRAIN", "Reason=test")
	i.staysAMember()
	i.Head.Run("hostname", "renamed") // its address is still listed
	i.staysAMember()
	i.Head.Run("scontrol", "delete", "NodeName=head")
	i.awaitShutdown()
	i.Head.Run("grep", "renamed is not listed", watchLog)
}

var cellEnv = []string{
	"SGE_ROOT=" + lab.Shared + "/sge", "SGE_CELL=default", "SGE_QMASTER_PORT=6444", "SGE_EXECD_PORT=6445",
	"PATH=/usr/local/bin:/usr/lib/gridengine:/usr/sbin:/usr/bin:/sbin:/bin",
}

// newCell starts Grid Engine's master.
func newCell(t *testing.T) image {
	t.Helper()
	i := newImage(t, "sge_qmaster", "sge_execd", "qhost")
	i.Head.Env = append(i.Head.Env, cellEnv...)
	i.Head.Run("bash", "-c", readFile(t, filepath.Join(testenv.Root(t), "internal/scheduler/gridengine/testdata/start-cell")))
	return i
}

func TestRealGridEngineHostWritesNoConfigurationAndEndsOnceItIsLost(t *testing.T) {
	i := newCell(t)
	i.Head.Run("bash", "-ec", `cd /run
		{ qconf -sc; echo 'instance_id iid RESTRING == YES NO NONE 0'; } >complexes; qconf -Mc complexes
		printf '%s\n' 'hostname head' 'complex_values instance_id=`+metadatatest.Instances()[0].ID+`' \
			{load_scaling,user_lists,xuser_lists,projects,xprojects,usage_scaling,report_variables}' NONE' >host; qconf -Ae host
		qconf -sq | sed 's/^qname.*/qname all.q/; s/^hostlist.*/hostlist head/; s/^pe_list.*/pe_list NONE/' >queue; qconf -Aq queue`)
	i.provesNothing("gridengine", "has never answered", "SGE_QMASTER_PORT=6446")
	i.provesNothing("gridengine", "cannot tell", "SGE_ROOT=")
	cell := func() string { return i.Head.Run("find", "sge", "-printf", `%p %T@\n`) }
	before := cell()
	l := launchOf(t, "gridengine")
	l.Template.UserData = nil
	i.mustBoot(l)
	i.expect("the cell", cell(), before)
	i.Wait("the host reports", func() bool { return strings.Contains(i.Head.Run("qhost", "-F", "mem_used"), "mem_used=") })

	i.rewatch("gridengine")
	i.Head.Run("qmod", "-d", "all.q")
	i.staysAMember()
	i.Head.Run("sh", "-ec", "qconf -dq all.q; qconf -de head")
	i.awaitShutdown()
	i.Head.Run("grep", "head is not listed", watchLog)
}

func TestRealGridEngineHostThatWasNeverAdmittedEnds(t *testing.T) {
	i := newCell(t)
	i.OnBoot(func(h *lab.Host, _ sim.Machine) error {
		h.Env = slices.Concat(h.Env, cellEnv, []string{"EBNODE_AFTER=1s"})
		return nil
	})
	l := launchOf(t, "gridengine")
	l.Template.UserData, l.Template.Shape.GPUs = nil, 0
	i.Cloud.Create(sim.Request{Count: 1, UserData: l.BootScript()})
	i.awaitShutdown()
}
