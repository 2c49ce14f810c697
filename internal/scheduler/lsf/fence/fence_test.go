package fence

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	declarations = `Begin Resource
RESOURCENAME TYPE INTERVAL
awshost Boolean ()
azurehost Boolean ()
spot Boolean ()
avx Boolean ()
onprem Boolean ()
healthy Boolean 60
site String ()
osver String ()
vcs Numeric ()
instanceID String ()
templateID String ()
rc_account String ()
End Resource
`
	members = `Begin Host
HOSTNAME RESOURCES
own1 (onprem avx site=home)
node[1-9] (onprem)
ip-10-0-0-9 ()
End Host
Begin ResourceMap
RESOURCENAME LOCATION
vcs (4@[all])
End ResourceMap
`
	groups = `Begin HostGroup
GROUP_NAME GROUP_MEMBER
onsite (own1 node* ip-10-0-0-9)
nested (onsite)
everything (all)
cloud (ip-* eb-*)
amazon (ip-*)
external (!)
empty ()
misspelt (onw1)
rest (all ~cloud)
End HostGroup
`
)

func flag(name string) templates.Attribute {
	name, exclusive := strings.CutPrefix(name, "!")
	return templates.Attribute{Name: name, Kind: templates.Boolean, Number: 1, Exclusive: exclusive}
}

// load gives a site with two templates on AWS and one on Azure. Each queue is a name and its lines.
func load(t *testing.T, files map[string]string, queues ...string) *config.Config {
	t.Helper()
	all := map[string]string{"hostProviders.json": `{"providers": []}`, "lsf.shared": declarations, "lsf.cluster.lab": members, "lsb.hosts": groups}
	for _, q := range queues {
		all["lsb.queues"] += "Begin Queue\nQUEUE_NAME = " + q + "\nEnd Queue\n"
	}
	dir := t.TempDir()
	for _, set := range []map[string]string{all, files} {
		for name, text := range set {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	cfg, _ := config.Load(dir, config.Options{})
	cfg.Providers = []*config.Provider{{Name: "aws", Type: "awsProv"}, {Name: "azure", Type: "azureProv"}}
	cfg.Templates = []*templates.Template{
		{Provider: "aws", ID: "small", Attributes: []templates.Attribute{flag("avx"), flag("awshost"), {Name: "osver", Kind: templates.String, Text: "rh8"}}},
		{Provider: "aws", ID: "cheap", Attributes: []templates.Attribute{flag("avx"), flag("awshost"), flag("!spot")}},
		{Provider: "azure", ID: "big", Attributes: []templates.Attribute{flag("avx"), flag("azurehost")}},
	}
	return cfg
}

func first(cfg *config.Config) Queue { return InFiles(&cfg.LSF.Queues[0]) }

func reached(gap Gap) string {
	var ids []string
	for _, t := range gap.Templates {
		ids = append(ids, t.ID)
	}
	return strings.Join(ids, " ")
}

// wantMend also checks that the line closes the gap, and is then left alone.
func wantMend(t *testing.T, s *Survey, q Queue, want string) {
	t.Helper()
	got, err := s.Mend(q)
	if got != want || err != nil {
		t.Errorf("queue %s with %q gets %q, %v; want %q", q.Name, q.ResReq, got, err, want)
	}
	q.ResReq = got
	if again, _ := s.Mend(q); s.Gap(q).Open() || again != got {
		t.Errorf("%q leaves the gap %+v, and becomes %q", got, s.Gap(q), again)
	}
}

func TestWhatAQueueThatDoesNotBorrowCanReach(t *testing.T) {
	const every = "small cheap big"
	for lines, want := range map[string]string{
		"":                            every,
		"RC_HOSTS = none":             every,
		"HOSTS = all":                 every,
		"HOSTS = own1+2 others":       every,
		"HOSTS = all ~own1":           every,
		"HOSTS = ~onsite":             every,
		"HOSTS = everything":          every,
		"HOSTS = external":            every,
		"HOSTS = all ~external":       every,
		"HOSTS = *":                   every,
		"HOSTS = *-1":                 every,
		"HOSTS = own1 amazon":         "small cheap",
		"HOSTS = ip-10-0-*":           "small cheap",
		"HOSTS = all ~amazon":         "big",
		"HOSTS = all ~ip-10-1-* ~eb*": "small cheap",
		"HOSTS = onsiet":              every,
		"HOSTS = nod[1-4] x* ~own1":   every,
		"HOSTS = misspelt":            every,
		"HOSTS = empty":               every,
		"HOSTS = own1 empty":          every,
		"HOSTS = own1 onsiet":         "",
		"HOSTS = node[2-4]":           "",
		"HOSTS = no*":                 "",
		"HOSTS = none":                "",
		"HOSTS = own1 node[1-4]":      "",
		"HOSTS = nested+1 node*":      "",
		"HOSTS = ip-10-0-0-9":         "",
		"HOSTS = all ~cloud":          "",
		"HOSTS = rest":                "",

		"RES_REQ = select[!awshost]":                        "big",
		"RES_REQ = select[!spot]":                           "small big",
		"RES_REQ = select[type==any] order[ut]":             every,
		"RES_REQ = select[onprem || mem>100000]":            every,
		"RES_REQ = select[vcs>0]":                           every,
		"RES_REQ = select[healthy]":                         every,
		"RES_REQ = select[!AWSHOST && !azurehost]":          every,
		"RES_REQ = select[onprem && typo]":                  every,
		"RES_REQ = 1*{select[onprem]} + {select[onprem]}":   every,
		"RES_REQ = select[onprem":                           every,
		"RES_REQ = select[osver==rh8]":                      "small",
		"RES_REQ = select[templateID!=big]":                 "small cheap",
		"RES_REQ = !awshost && !azurehost rusage[mem=1]":    "",
		"RES_REQ = select[onprem]":                          "",
		"RES_REQ = select[site==home]":                      "",
		"RES_REQ = select[hname==own1]":                     "",
		"RES_REQ = select[!defined(instanceID)]":            "",
		"RES_REQ = select[!azurehost]\nHOSTS = all ~amazon": "",
	} {
		cfg := load(t, nil, "secret\n"+lines)
		s := New(cfg, false)
		gap := s.Gap(first(cfg))
		if reached(gap) != want || gap.Bars != (want != "") {
			t.Errorf("%q reaches %q, want %q; the gap is %+v", lines, reached(gap), want, gap)
		}
		if !gap.Open() {
			continue
		}
		advice, q := s.Advice(first(cfg), gap), first(cfg)
		_, q.ResReq, _ = strings.Cut(advice, ": RES_REQ = ")
		if s.Gap(q).Open() {
			t.Errorf("%q: the line in this advice is no fence: %s", lines, advice)
		}
	}
}

func TestNamesFollowTheHostPrefix(t *testing.T) {
	for hosts, want := range map[string]bool{"all ~burst-*": false, "all ~cloud": true, "ip-*": false, "burst-10-0-0-4": true} {
		cfg := load(t, map[string]string{"ebrokerd.conf": "EBROKERD_HOST_PREFIX=burst"}, "secret\nHOSTS = "+hosts)
		if got := New(cfg, false).Gap(first(cfg)).Bars; got != want {
			t.Errorf("%s bars: %t", hosts, got)
		}
	}
}

func TestASharedQueueNeedsNoFence(t *testing.T) {
	for setting, want := range map[string]int{"": 2, "b": 1, `"a b"`: 0, "a,b": 0, "ALL": 0, "A": 2} {
		cfg := load(t, map[string]string{"ebrokerd.conf": "EBROKERD_SHARED_QUEUES=" + setting}, "a", "b\nRES_REQ = select[avx]")
		if problems := New(cfg, false).Problems(); len(problems) != want {
			t.Errorf("with %s there are %v", setting, problems)
		}
	}
}

func TestTheLineThatFences(t *testing.T) {
	for lines, want := range map[string]string{
		"": "select[!awshost && !azurehost]",
		"RES_REQ = select[avx||onprem] rusage[mem=1]": "select[(avx||onprem) && !awshost && !azurehost] rusage[mem=1]",
		"RC_HOSTS = awshost":                          "select[!azurehost]",
		"RC_HOSTS = spot azurehost":                   "select[!defined(instanceID) || spot || azurehost]",
		"RC_HOSTS = all\nRES_REQ = avx":               "avx",
	} {
		cfg := load(t, nil, "q\n"+lines)
		s := New(cfg, false)
		wantMend(t, s, first(cfg), want)
		if s.Gap(first(cfg)).Bars == strings.HasPrefix(lines, "RC_HOSTS") {
			t.Errorf("%q: only a queue that does not borrow bars buying", lines)
		}
	}
}

func TestATemplateWithNoBooleanOfItsOwn(t *testing.T) {
	cfg := load(t, map[string]string{"lsf.shared": strings.Replace(declarations, "instanceID", "instanceid", 1)}, "q")
	cfg.Templates[2].Attributes = []templates.Attribute{flag("avx")}
	wantMend(t, New(cfg, false), first(cfg), "select[!awshost && !defined(instanceid)]")

	classic := New(cfg, true)
	if _, err := classic.Mend(first(cfg)); err == nil || !classic.Gap(Queue{ResReq: "!defined(instanceid)"}).Bars {
		t.Errorf("where hosts report no ID, it is taken for a fence: %v", err)
	}
}

func TestAccounts(t *testing.T) {
	const verif, design = "verif\nRC_HOSTS = all\nRC_ACCOUNT = R&D", "design\nRC_HOSTS = all"
	const line = "select[!defined(rc_account) || rc_account=='R_26D']"
	params := func(key string) map[string]string {
		return map[string]string{"lsb.params": "Begin Parameters\n" + key + "=Y\nEnd Parameters\n"}
	}
	application := map[string]string{"lsb.applications": "Begin Application\nNAME = sim\nRC_ACCOUNT = sim\nEnd Application\n"}
	for want, all := range map[string][]*config.Config{
		line: {load(t, nil, verif, design), load(t, params("DEFAULT_RC_ACCOUNT_PER_PROJECT"), verif)},
		"": {
			load(t, nil, verif), load(t, params("ENABLE_RC_ACCOUNT_REQUEST_BY_USER"), verif, design),
			load(t, params("DEFAULT_RC_ACCOUNT_PER_PROJECT"), design, verif), load(t, application, verif, design),
		},
	} {
		for _, cfg := range all {
			wantMend(t, New(cfg, false), first(cfg), want)
			wantMend(t, New(cfg, true), first(cfg), "")
		}
	}
	cfg := load(t, application, design)
	problems := New(cfg, false).Problems()
	if len(problems) != 1 || !strings.HasSuffix(problems[0].Message, "RES_REQ = select[!defined(rc_account) || rc_account=='sim']") {
		t.Errorf("the problems are %v", problems)
	}
}

func TestQueuesWithSeveralTemplatesAreOrderedOnceTheRankIsDeclared(t *testing.T) {
	ranked := map[string]string{"lsf.shared": strings.Replace(declarations, "End", "ebroker_rank Numeric ()\nEnd", 1)}
	for lines, want := range map[string]string{
		"RC_HOSTS = all": "order[-ebroker_rank:r15s:pg]",
		"RC_HOSTS = all\nRES_REQ = order[-slots]": "order[-ebroker_rank:-slots]",
		"RC_HOSTS = all\nRES_REQ = {avx} || {x}":  "{avx} || {x}",
		"RC_HOSTS = awshost":                      "select[!azurehost] order[-ebroker_rank:r15s:pg]",
		"RC_HOSTS = azurehost":                    "select[!awshost]",
	} {
		cfg := load(t, ranked, "q\n"+lines)
		wantMend(t, New(cfg, false), first(cfg), want)
	}
}

func TestAttributesThatAHostCannotReport(t *testing.T) {
	cfg := load(t, nil, "q\nRC_HOSTS = all")
	cfg.Templates[0].Attributes = []templates.Attribute{
		{Name: "osver", Kind: templates.String, Text: "rh 8"},
		{Name: "vcs", Kind: templates.Numeric},
		flag("AWShost"),
		{Name: "gmodel", Kind: templates.String, Text: "Tesla T4"},
	}
	problems := New(cfg, false).Problems()
	for i, want := range []string{`as "rh_208"`, "is mapped to every host on line 9 of lsf.cluster.lab", `is spelt "awshost"`} {
		if len(problems) != 3 || !strings.Contains(problems[i].Message, want) {
			t.Fatalf("%q is not in %v", want, problems)
		}
	}
}

func TestARequirementWithAnUndeclaredNameIsNoFence(t *testing.T) {
	for _, c := range []struct{ lacking, resReq, line string }{
		{"awshost", "select[!awshost && !azurehost]", "awshost Boolean () ()"},
		{"instanceID", "select[!defined(instanceID)]", "instanceID String () ()"},
		{"osver", "select[onprem && osver!='x']", "osver String () ()"},
		{"vcs", "select[onprem] rusage[mem=1:duration=5, vcs=1]", "vcs Numeric () N"},
		{"vcs", "select[onprem] order[ut:-vcs]", "vcs Numeric () N"},
		{"site", "select[onprem] same[type:site]", "site String () ()"},
	} {
		queue := "secret\nRES_REQ = " + c.resReq
		for shared, bars := range map[string]bool{declarations: false, "": false, strings.Replace(declarations, "\n"+c.lacking, "\nother", 1): true} {
			cfg := load(t, map[string]string{"lsf.shared": shared}, queue)
			s := New(cfg, false)
			if gap := s.Gap(first(cfg)); gap.Bars != bars || (bars && !strings.Contains(s.Advice(first(cfg), gap), c.line)) {
				t.Errorf("%s: the gap is %+v, and the problems are %v", c.resReq, gap, s.Problems())
			}
		}
	}
}

func TestOwnHostsThatNoFileListsAreAFence(t *testing.T) {
	cfg := load(t, map[string]string{"lsf.cluster.lab": ""}, "secret\nHOSTS = unlisted")
	if problems := New(cfg, false).Problems(); problems != nil {
		t.Error(problems)
	}
}

func TestAQueueThatBorrowsOnlyAtTimes(t *testing.T) {
	const fence = "RES_REQ = select[!awshost && !azurehost]"
	for lines, wants := range map[string][]string{
		"#if time(0-6)\nRC_HOSTS = all\n#endif":                       {"does not borrow from 06:00 to 00:00 each day", "#else", fence},
		"#if time(5:18:00-1:8:30)\nRC_HOSTS = all\n#endif":            {"does not borrow from Mon 08:30 to Fri 18:00"},
		fence + "\n#if time(0-6)\nRC_HOSTS = all\n#endif":             {"borrows from 00:00 to 06:00 each day", "rules out every template"},
		"#if time(0-6)\nRC_HOSTS = all\n#else\n" + fence + "\n#endif": nil,
	} {
		var said string
		for _, phase := range load(t, nil, "night\n"+lines).Phases() {
			for _, p := range New(phase, false).Problems() {
				said += p.Message
			}
		}
		if (said == "") != (wants == nil) || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(said, want) }) {
			t.Errorf("%q: %s", lines, said)
		}
	}
}
