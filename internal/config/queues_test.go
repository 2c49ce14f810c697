package config_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

func queue(name, lines string) string {
	return "Begin Queue\nQUEUE_NAME = " + name + "\n" + lines + "\nEnd Queue\n"
}

func TestQueues(t *testing.T) {
	cfg := files{
		"lsf.cluster.one": "", "lsb.queues": "that of lsbatch wins",
		"lsbatch/one/configdir/lsb.queues": queue("verif", `PRIORITY = 30
			RC_HOSTS = Cloud
			RC_ACCOUNT = chips
			RC_DEMAND_POLICY = threshold[ [5,10] [1, 90s], [100] ]
			RC_RECLAIM_ACTION = TERMINATE
			RES_REQ = select[mem>2] span[hosts=1]
			RCVJOBS_FROM = home other`) + queue("any", "RC_HOSTS = ALL") + queue("off", "RC_HOSTS = none") + queue("send", "SNDJOBS_TO = in@far+2\nRES_REQ = {"),
		"lsb.applications": "Begin Application\nNAME = sim\nRC_ACCOUNT = a\nRES_REQ = cloud\nRC_RECLAIM_ACTION = requeue\nEnd Application",
	}.load(t)
	equal(t, cfg.Queues, []config.Queue{
		{
			Name: "verif", Hosts: []string{"Cloud"}, Account: "chips", ResReq: "select[mem>2] span[hosts=1]", Reclaim: config.Terminate, ReceiveFrom: []string{"home", "other"},
			Thresholds: []config.Threshold{{Jobs: 5, Wait: 10 * time.Minute}, {Jobs: 1, Wait: 90 * time.Second}, {Jobs: 100}},
		},
		{Name: "any", Hosts: []string{"all"}, Account: "default"},
		{Name: "off", Account: "default"},
		{Name: "send", Account: "default", SendTo: []string{"in@far+2"}, ResReq: "{"},
	})
	equal(t, cfg.Applications, []config.Application{{Name: "sim", Account: "a", ResReq: "cloud", Reclaim: config.Requeue}})
	if err := cfg.Runnable(); err != nil || cfg.OtherQueues != nil {
		t.Errorf("other queues are %v, and running gives %v", cfg.OtherQueues, err)
	}
}

func TestListedQueues(t *testing.T) {
	after := func(name string, wait time.Duration) config.Queue {
		return config.Queue{Name: name, Hosts: []string{"all"}, Account: "default", Thresholds: []config.Threshold{{Jobs: 1, Wait: wait}}}
	}
	cfg := files{"$EBROKERD_QUEUES": "cloud, gpu : 10"}.load(t)
	equal(t, cfg.Queues, []config.Queue{{Name: "cloud", Hosts: []string{"all"}, Account: "default"}, after("gpu", 10*time.Minute)})
	equal(t, cfg.OtherQueues, nil)
	equal(t, files{"$EBROKERD_QUEUES": "All:20s"}.load(t).OtherQueues, new(after("", 20*time.Second)))

	const bad = "environment: error: EBROKERD_QUEUES"
	checkEach(t, inFile("$EBROKERD_QUEUES"), map[string]string{"a a:1": bad + "…twice", ":5": bad + "…names no queue", "a:soon": bad + "…not a time"})
	files{"$EBROKERD_QUEUES": "a", "lsb.queues": queue("q", "RC_HOSTS=all")}.load(t, "environment: warning: EBROKERD_QUEUES has no effect")
}

func TestProblemsOfQueues(t *testing.T) {
	const bad, odd = `lsb.queues:3: error: queue "q": `, `lsb.queues:3: warning: queue "q": `
	checkEach(t, func(lines string) files { return files{"lsb.queues": queue("q", lines) + queue("ok", "RC_HOSTS=all")} }, map[string]string{
		"RC_HOSTS = clod":                                         odd + `…did you mean "cloud"?`,
		"RC_HOST = all":                                           odd + `…did you mean "RC_HOSTS"?`,
		"RESREQ = a":                                              odd + `…did you mean "RES_REQ"?`,
		"RES_REQ = select[\nRC_HOSTS = all":                       odd + "RES_REQ cannot be read",
		"RC_HOSTS = none cloud":                                   bad + "RC_HOSTS",
		"RC_HOSTS = all ~cloud":                                   bad + "RC_HOSTS",
		"RC_ACCOUNT = a b":                                        bad + "…one word",
		"RC_RECLAIM_ACTION = stop":                                bad + "…requeue, terminate",
		"RC_DEMAND_POLICY = THRESHOLD[[1,2]":                      bad + "…write pairs",
		"RC_DEMAND_POLICY = THRESHOLD[[1,2,3]]":                   bad + "…write pairs",
		"RC_DEMAND_POLICY = THRESHOLD[[-1,2]]":                    bad + "…cannot be negative",
		"RC_DEMAND_POLICY = THRESHOLD[[1:2]]":                     bad + "…not a whole number",
		"RC_ACCOUNT = a\nRC_ACCOUNT = b":                          "lsb.queues:4: warning: …duplicate key RC_ACCOUNT",
		"End Queue\nBegin Queue\nQUEUE_NAME = q":                  "lsb.queues:4: warning: …the one on line 1 has the same name",
		"End Queue\nBegin Queue\nQUEUE_NAME r":                    "lsb.queues:4: error: this section must hold KEY = value",
		"End Queue\nBegin Qeue\nEnd\nBegin Queue\nQUEUE_NAME = r": `lsb.queues:4: warning: section "Qeue" is ignored`,
	})
}

func TestClusterName(t *testing.T) {
	for want, site := range map[string]files{
		"a.b":     {"lsf.cluster.a.b": "", "lsf.cluster.a.b~": "", "lsf.cluster.a.b.OLD": "", "lsf.cluster.x.rpmsave": ""},
		"listed":  {"lsf.cluster.listed": "", "lsf.cluster.listed.2024": "", "lsf.shared": "Begin Cluster\nClusterName\nlisted\nEnd Cluster"},
		"batched": {"lsf.cluster.batched": "", "lsf.cluster.peer": "", "lsbatch/batched/configdir/lsb.users": ""},
		"named":   {"lsf.cluster.a": "", "lsf.cluster.b": "", "$EBROKERD_CLUSTER": "named"},
	} {
		equal(t, site.load(t).Cluster, want)
	}
	files{"lsf.cluster.a": "", "lsf.cluster.b": ""}.load(t, "lsf.cluster.b: error: the folder has files for several clusters (a, b)")
	files{"lsf.cluster.a": "Begin Host"}.load(t, "lsf.cluster.a:1: error: this section has no")
	equal(t, len(files{"lsbatch/only/configdir/lsb.queues": queue("q", "RC_HOSTS=all")}.load(t).Queues), 1)
}

func TestAttributesAreHeldAgainstLSFShared(t *testing.T) {
	declare := func(row string) files {
		return files{"lsf.shared": "Begin Resource\nRESOURCENAME TYPE\n" + row + "\nEnd Resource"}
	}
	declare("Cloud boolean").load(t)
	checkEach(t, declare, map[string]string{
		"other Boolean": templatesFile + `:1: warning: template "small": attribute "cloud" is not in the Resource section`,
		"cloud String":  templatesFile + ":1: warning: …is Boolean here, and String on line 3",
	})
}
