package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

var borrowing = queue("ok", "RC_HOSTS = all")

func queueNames(cfg *config.Config) (names []string) {
	for i := range cfg.Queues {
		names = append(names, cfg.Queues[i].Name)
	}
	return names
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWhereLSFsFilesAreFound(t *testing.T) {
	const queues = "/c/configdir/lsb.queues"
	host := func(name string) string { return "Begin Host\nHOSTNAME\n" + name + "\nEnd Host" }
	top := files{
		"batch" + queues: queue("batch", "RC_HOSTS=all"), "conf/lsbatch" + queues: queue("conf", "RC_HOSTS=all"), "conf/lsf.cluster.c": host("conf"),
		"live/lsbatch" + queues: queue("live", "RC_HOSTS=all"), "live/lsf.cluster.c": host("live"),
	}.site(t)
	for _, c := range []struct {
		conf, want string
		bare       bool
		problems   []string
	}{
		{conf: "LSB_CONFDIR=TOP/batch", want: "[batch] here"},
		{conf: "LSF_TOP=TOP\nLSB_CONFDIR=${LSF_TOP}/batch", want: "[batch] here"},
		{conf: "LSB_CONFDIR=TOP/batch\nLSF_LIVE_CONFDIR=TOP/live", want: "[live] live"},
		{conf: "LSB_CONFDIR=TOP/batch\nLSF_LIVE_CONFDIR=TOP/unused", want: "[batch] here"},
		{conf: "LSF_CONFDIR=TOP/conf\nLSB_CONFDIR=TOP/conf/lsbatch", want: "[here] here"},
		{conf: "LSF_CONFDIR=TOP/conf", bare: true, want: "[conf] conf"},
		{conf: "LSB_CONFDIR=TOP/gone", want: "[here] here", problems: []string{"lsf.conf:1: warning: LSB_CONFDIR"}},
	} {
		t.Run(c.conf, func(t *testing.T) {
			site := files{"lsf.conf": strings.NewReplacer("=TOP", "="+top).Replace(c.conf)}
			if !c.bare {
				site["lsf.cluster.c"], site["lsbatch"+queues] = host("here"), queue("here", "RC_HOSTS=all")
			}
			cfg := site.load(t, c.problems...)
			equal(t, fmt.Sprint(queueNames(cfg), " ", cfg.LSF.Hosts[0].Name), c.want)
		})
	}
}

func TestIncludedFiles(t *testing.T) {
	cfg := files{
		"lsf.conf": "LSF_LIVE_CONFDIR=live", "lsf.cluster.c": "",
		"live/lsbatch/c/configdir/lsb.queues": "#INCLUDE \"d/one\"\n" + queue("one", "") + queue("two", "RC_ACCOUNT=x\n#INCLUDE \"d/keys\""),
		"lsbatch/c/configdir/d/one":           queue("one", "RC_HOSTS=all"),
		"lsbatch/c/configdir/d/keys":          "\nRC_ACCOUNT=y\nHOSTS=own",
		"lsf.shared":                          "#INCLUDE \"resources\"\n#INCLUDE \"gone\"",
		"resources":                           "Begin Resource\nRESOURCENAME TYPE\ncloud Boolean\nEnd Resource",
	}.load(t,
		`lsf.shared:2: warning: #INCLUDE "gone": the file cannot be read`,
		"live/lsbatch/c/configdir/lsb.queues:2: warning: …the one on line 1 of one has the same name",
		"lsbatch/c/configdir/d/keys:2: warning: …overrides the one on line 8 of lsb.queues")
	equal(t, queueNames(cfg), []string{"one", "two"})
	equal(t, cfg.LSF.Queue("two").HostsAt, config.Place{File: "lsbatch/c/configdir/d/keys", Line: 3})
	equal(t, cfg.LSF.Resource("cloud").Place, config.Place{File: "resources", Line: 3})
	files{"lsb.queues": borrowing + `#INCLUDE "gone"`}.load(t, `lsb.queues:5: error: #INCLUDE "gone"`)
}

func TestAStrayLineStopsTheStartOnlyIfItIsAboutBorrowing(t *testing.T) {
	checkEach(t, func(lines string) files { return files{"lsb.queues": borrowing + lines} }, map[string]string{
		"see the wiki":                  "lsb.queues:5: warning",
		"End Queue":                     "lsb.queues:5: warning",
		"PRIORITY = 3":                  "lsb.queues:5: warning",
		"Begin Queue\nto do\nEnd Queue": "lsb.queues:5: warning",
		"Begin Queue\nEnd Queue":        "lsb.queues:5: warning",
		queue("q", "DESCRIPTION = the\nhosts on top"): "lsb.queues:8: warning",
		"RC_ACCOUNT = a": "lsb.queues:5: error: ",
		queue("q", "rc_demand_policy THRESHOLD[[9]]"): "lsb.queues:7: error: ",
		queue("q", "RC ACCOUNT = a"):                  "lsb.queues:7: error: ",
		queue("q", "HOSTS own"):                       "lsb.queues:7: error: ",
		"Begin Queue\nQUEUE_NAME = q":                 "lsb.queues:5: error: ",
	})
	checkEach(t, inFile("lsf.conf"), map[string]string{
		". /etc/profile": "lsf.conf:1: warning", `LSF_RSH="ssh`: "lsf.conf:1: warning",
		"setenv LSB_RC_MAX_INSTANCES_PER_TEMPLATE 3": "lsf.conf:1: error: ", `RC_MAX_REQUESTS="3`: "lsf.conf:1: error: ",
	})
	files{"ebrokerd.conf": "see the wiki"}.load(t, "ebrokerd.conf:1: error: ")
	cfg := files{"lsf.shared": "Begin Resource\nRESOURCENAME TYPE\na=b\ncloud Boolean\nEnd Resource"}.load(t, "lsf.shared:3: warning")
	equal(t, len(cfg.LSF.Resources), 1)
}

func hour(h int) time.Time { return time.Date(2027, 1, 4, h, 0, 0, 0, time.UTC) }

func (changes files) loadAt(t *testing.T, now time.Time, problems ...string) *config.Config {
	t.Helper()
	o := changes.options()
	o.Now = now
	cfg, got := config.Load(changes.site(t), o)
	checkProblems(t, got, problems...)
	return cfg
}

func TestTimeRulesAreFollowedFromTheLoadedText(t *testing.T) {
	cfg := files{
		"lsb.queues":         queue("q", "#if time(20-6)\n#INCLUDE \"night\"\n#endif"),
		"night":              "RC_HOSTS = all\n#if time(23-1 UTC)\nRC_ACCOUNT = late\n#endif",
		"lsb.params":         "Begin Parameters\n#if time(20-6)\nRC_MAX_REQUESTS=7\n#endif\nEnd Parameters",
		"lsb.resources":      "#if !time(20-6)\nBegin Limit\nSLOTS=1\nEnd Limit\n#endif",
		"policy_config.json": `{"Policies": [{"Name": "p", "Consumer": {"rcAccount": ["late"]}, "MaxNumber": 1}]}`,
	}.loadAt(t, hour(12))
	if err := os.RemoveAll(cfg.Dir); err != nil {
		t.Fatal(err)
	}
	var got []string
	for now := hour(12); now.Before(hour(36)); now = cfg.NextChange(now) {
		var err error
		if cfg, err = cfg.At(now); err != nil {
			t.Fatal(err)
		}
		q := cfg.Queue("q")
		got = append(got, fmt.Sprint(now.Hour(), q.Hosts, q.Account, " ", cfg.Limits.PerEvaluation, len(cfg.LSF.Limits), len(cfg.Policies)))
	}
	equal(t, got, []string{"12 []default 0 1 1", "20 [all]default 7 0 1", "23 [all]late 7 0 1", "1 [all]default 7 0 1", "6 []default 0 1 1"})
	equal(t, len(cfg.Phases()), 3)

	// In this zone the rules meet as they never do in the one where they were loaded.
	far, err := cfg.At(hour(23).In(time.FixedZone("far", 12*3600)))
	if err != nil || len(far.Queue("q").Hosts) > 0 || len(far.LSF.Limits) != 1 {
		t.Errorf("at 11:00 far away: %+v, %v", far.Queues, err)
	}
	equal(t, files{}.load(t).NextChange(hour(0)), time.Time{})
}

func TestMistakesAreFoundInBranchesThatAreNotInForce(t *testing.T) {
	files{
		"lsb.queues": borrowing + queue("q", "#if time(6:1:00-6:1:01)\nRC_DEMAND_POLICY = soon\n#elif time(1-2)\nRC_HOSTS = clod\n#endif"),
		"lsb.params": "Begin Parameters\n#if time(3-4)\nRC_MAX_REQEUSTS = 1\n#endif\nEnd Parameters",
	}.loadAt(t, hour(12), "lsb.queues:8: error: …RC_DEMAND_POLICY", "lsb.queues:10: warning: …did you mean", "lsb.params:3: error: …did you mean")

	many := borrowing
	for minute := range 600 {
		many += fmt.Sprintf("#if time(0:00-%d:%d)\n#endif\n", minute/60, minute%60)
	}
	files{"lsb.queues": many}.loadAt(t, hour(12), "…: error: the #if time(...) rules of LSF's files give more than 500")
	for minute := range 1400 {
		many += fmt.Sprintf("#if time(1:00:00-2:%d:%d UTC)\n#endif\n", minute/60, minute%60)
	}
	files{"lsb.queues": many}.loadAt(t, hour(12), "…: error: the different #if time(...) rules")
}

func TestChangedFiles(t *testing.T) {
	site := files{"lsf.conf": "LSF_LIVE_CONFDIR=live", "lsf.cluster.c": "", "lsb.queues": borrowing + "#if time(1-2)\n#INCLUDE \"night\"\n#endif", "night": "", "lsb.users": ""}
	cfg := site.loadAt(t, hour(12))
	write(t, cfg.Dir, "lsb.queues", site["lsb.queues"])
	write(t, cfg.Dir, "notes", "not ours")
	equal(t, cfg.Files().Changed(), nil)

	for _, name := range []string{"night", templatesFile, "ebrokerd.conf", "live/lsbatch/c/configdir/lsb.hosts"} {
		write(t, cfg.Dir, name, "# new")
	}
	if err := os.Remove(filepath.Join(cfg.Dir, "lsb.users")); err != nil {
		t.Fatal(err)
	}
	equal(t, cfg.Files().Changed(), []string{templatesFile, "ebrokerd.conf", "live/lsbatch/c/configdir/lsb.hosts", "lsb.users", "night"})
}

func TestMaxmemStandsInForMem(t *testing.T) {
	for attributes, want := range map[string]int{
		`"maxmem": ["Numeric", "8000"]`:                           8000,
		`"maxmem": ["Numeric", "8000"], "mem": ["Numeric", "70"]`: 70,
	} {
		cfg := files{templatesFile: templateWith(`"maxNumber": 1, "attributes": {"ncpus": ["Numeric", "1"], ` + attributes + `}`)}.load(t)
		equal(t, cfg.Templates[0].Shape.MemMB, want)
	}
}

func TestTemplatesMayGoByTheOrderOfARequirement(t *testing.T) {
	equal(t, files{"lsb.params": "Begin Parameters\nRC_TEMPLATE_BY_RESREQ_ORDER=Y\nEnd Parameters"}.load(t).Limits.ByRequirementOrder, true)
}
