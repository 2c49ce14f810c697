package slurm

import (
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler/schedulertest"
)

func TestWhichOwnNodesAJobMayUse(t *testing.T) {
	own := func(name, state, partitions, rest string) string {
		return nodeLine(name, state, "Partitions="+partitions+" "+rest+" AvailableFeatures=(null)")
	}
	nodes := own("plain", "IDLE", "cloud", "") + own("twin", "MIXED", "cloud", "") +
		own("fast", "IDLE", "local,shut", "AvailableFeatures=Fast,intel-skl Gres=gpu:T4:2(S:0) RealMemory=9000") +
		own("short", "IDLE", "short", "AvailableFeatures=fast") + own("shut", "IDLE", "shut", "") +
		own("drained", "IDLE+DRAIN", "cloud", "") + own("reserved", "IDLE+RESERVED", "cloud", "") + nodeLine("borrowed", "IDLE", "")
	const all = "local,cloud,short,shut"
	for _, tc := range []struct {
		job  job
		want string
	}{
		{job{}, "plain twin"},
		{job{"Partition": all}, "plain twin fast short"},
		{job{"Partition": all, "TimeLimit": "1:00:01"}, "plain twin fast"},
		{job{"Partition": all, "Feature": "small"}, ""},
		{job{"Partition": all, "Feature": "small|Fast"}, "fast"},
		{job{"Partition": all, "Feature": "big|(intel-skl&fast)"}, ""},
		{job{"Partition": all, "tres-per-node": "gres:gpu:T4:1"}, "fast"},
		{job{"Partition": all, "MinMemory": "8000M"}, "fast"},
	} {
		f, c := newFake(tc.job)
		f.prints["config"] += "SelectTypeParameters = CR_CORE\n"
		f.prints["partition"] += "PartitionName=short MaxTime=01:00:00 State=UP\nPartitionName=shut State=DOWN\n"
		f.prints["node"] = nodes
		o := observe(t, c)
		if got := schedulertest.OwnHostsFor(t, o.Jobs.At(0), o.Hosts); !slices.Equal(got, strings.Fields(tc.want)) {
			t.Errorf("%q may use %q, want %q", map[string]string(tc.job), got, tc.want)
		}
		if o.Hosts[0].Serves != o.Hosts[1].Serves {
			t.Error("like nodes do not share their service")
		}
	}
}
