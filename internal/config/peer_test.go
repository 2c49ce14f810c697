package config_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
)

const shared = `Begin Cluster
ClusterName  Servers
home         (h1 h2)
far          (f1.example.com)
third        (t1)
End Cluster
Begin Resource
RESOURCENAME  TYPE     DESCRIPTION
cloud         Boolean  (borrowed)
End Resource
`

func TestComparePeer(t *testing.T) {
	edit := func(old, text string) string { return strings.Replace(shared, old, text, 1) }
	for name, c := range map[string]struct {
		changes  files
		problems []string
	}{
		"they agree": {},
		"layout and descriptions do not count": {changes: files{
			"peer/lsf.shared": "begin resource\nRESOURCENAME DESCRIPTION TYPE\ncloud (x) boolean\nend resource\n" + strings.Split(shared, "Begin Resource")[0],
		}},
		"a row differs": {files{"peer/lsf.shared": edit("Boolean", "String")}, []string{`lsf.shared:9: error: section Resource has "cloud" with "TYPE=Boolean", and line 9`}},
		"a row on each side alone": {
			files{"peer/lsf.shared": edit("cloud ", "gpu ")},
			[]string{`lsf.shared:9: error: …"cloud", and the peer's`, `PEER/lsf.shared:9: error: …"gpu", and the local`},
		},
		"no lsf.shared": {files{"peer/lsf.shared": absent, "peer/hosts": "10.0.0.1 h1 h2"}, []string{"PEER/lsf.shared: error: the file is missing"}},
		"a cluster is not listed": {
			files{"lsf.shared": edit("home ", "#"), "peer/lsf.shared": edit("home ", "#"), "peer/lsf.cluster.home": "Begin Host\nHOSTNAME\nh1\nh2\nEnd Host"},
			[]string{`PEER/lsf.shared: error: section Cluster does not list "home"`},
		},
		"no such queue":         {files{"lsb.queues": queue("out", "SNDJOBS_TO = far")}, []string{`lsb.queues:3: error: …the queue "out", which cluster far does not have`}},
		"no such cluster":       {files{"lsb.queues": queue("out", "SNDJOBS_TO = in@afar")}, []string{`lsb.queues:3: error: …the cluster "afar"`}},
		"not received":          {files{"peer/lsb.queues": queue("in", "RCVJOBS_FROM = third other@home")}, []string{"lsb.queues:3: error: …RCVJOBS_FROM does not name home"}},
		"received from all":     {changes: files{"peer/lsb.queues": queue("in", "RCVJOBS_FROM = allclusters")}},
		"from all but this":     {files{"peer/lsb.queues": queue("in", "RCVJOBS_FROM = allclusters ~home")}, []string{"lsb.queues:3: error: …does not name home"}},
		"the other way":         {files{"peer/lsb.queues": queue("in", "RCVJOBS_FROM = home\nSNDJOBS_TO = out@home")}, []string{"PEER/lsb.queues:4: error: …does not name far"}},
		"an unknown manager":    {files{"lsf.conf": "LSF_MASTER_LIST=h10"}, []string{`lsf.conf:1: error: management host "h10" is not known to cluster far`}},
		"a manager left to DNS": {files{"peer/hosts": "10.0.0.1 H1.example.com # h2"}, []string{`lsf.conf:1: warning: management host "h2" is not in`}},
		"no manager":            {files{"lsf.conf": ""}, []string{"lsf.conf: warning: neither LSF_MASTER_LIST"}},
		"one name":              {files{"peer/ebrokerd.conf": "EBROKERD_CLUSTER=home"}, []string{"PEER/ebrokerd.conf: error: both clusters are called"}},
		"no name":               {files{"peer/ebrokerd.conf": "", "peer/lsf.cluster.far": absent}, []string{"PEER/ebrokerd.conf: error: the cluster has no name"}},
		"only the peer's syntax": {
			files{"ebrokerd.conf": "broken", "peer/lsf.conf": "broken"}, []string{"PEER/lsf.conf:1: warning: this line"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := files{
				"lsf.shared": shared, "lsf.cluster.home": "", "lsf.conf": `LSF_MASTER_LIST="h1 h2"`,
				"lsb.queues":      queue("out", "SNDJOBS_TO = in@far+1 in@third"),
				"peer/lsf.shared": shared, "peer/ebrokerd.conf": "EBROKERD_CLUSTER=far",
				"peer/lsf.cluster.far": "Begin Host\nHOSTNAME RESOURCES\nworker ()\nf1 (linux mg)\nEnd Host",
				"peer/lsb.queues":      queue("in", "RCVJOBS_FROM = home"),
			}
			maps.Copy(site, c.changes)
			dir := site.site(t)
			problems := config.ComparePeer(dir, dir+"/peer")
			for i := range problems {
				problems[i].File = strings.Replace(problems[i].File, dir+"/peer", "PEER", 1)
			}
			checkProblems(t, problems, c.problems...)
		})
	}
}

func TestComparePeerNeedsAFolder(t *testing.T) {
	gone := t.TempDir() + "/gone"
	checkProblems(t, config.ComparePeer(t.TempDir(), gone), gone+": error: the configuration folder cannot be read")
}
