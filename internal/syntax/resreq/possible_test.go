package resreq

import "testing"

func TestPossibleErrsTowardsYes(t *testing.T) {
	facts := map[string]Fact{
		"cloud": {Presence: Present, Value: "1"}, "os": {Presence: Present, Value: "rh-8"}, "tier": {Presence: Present, Value: "2"},
		"id": {Presence: Present}, "onprem": {Presence: Absent}, "site": {Presence: Absent},
		"hname": {Presence: Present, Never: func(name string) bool { return name == "own1" }},
	}
	for want, all := range map[bool][]string{
		false: {
			"!cloud", "cloud==0", "0==cloud", "cloud!=1", "onprem", "onprem==1", "!cloud && mem>4", "!(cloud || r1m<1)", "!defined(id)", "defined(onprem)",
			"os=='rh-7'", "os!=rh-8", "site==home", "tier<2", "3<=tier", "hname==own1", "0", "onprem || !cloud",
		},
		true: {
			"", "cloud", "!onprem", "!cloud || mem>4", "mem<0", "!lic", "lic>0", "id==x", "id!=x", "site!=home", "site==any", "onprem==0",
			"os==rh-8", "tier==slots", "tier-2", "hname!=own1", "hname==other", "type==local", "defined(lic)", "!defined(lic)",
		},
	} {
		for _, expr := range all {
			if got, err := Possible(expr, func(name string) Fact { return facts[name] }); got != want || err != nil {
				t.Errorf("%q: got %t, %v", expr, got, err)
			}
		}
	}
}

func TestARequirementIsAddedToAndLosesNothing(t *testing.T) {
	for before, want := range map[string]string{
		"":                                  "select[!aws] order[-rank:r15s:pg]",
		"linux":                             "select[linux && !aws] order[-rank:r15s:pg]",
		"a||b rusage[x=1||y=1]":             "select[(a||b) && !aws] rusage[x=1||y=1] order[-rank:r15s:pg]",
		"order[!-slots] select [os=='a]b']": "select[os=='a]b' && !aws] order[!-rank:-slots]",
		"order[mem:rank] select[a]select[b] affinity[core(1)]": "select[a && b && !aws] order[mem:rank] affinity[core(1)]",
	} {
		sections, err := Split(before)
		if err != nil {
			t.Fatal(err)
		}
		sections.Require("!aws")
		sections.OrderFirst("-rank")
		if got := sections.String(); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
	for _, text := range []string{"{a} || {b}", "1*{a} + 2*{b}", "select[a", "selct[a]", "select[a &&]"} {
		if _, err := Split(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}
