package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAJobHasItsUserAndReason(t *testing.T) {
	_, c := newFake(
		job{"UserName": "ann"},
		job{"UserName": "bob"},
		job{"UserName": "bob", "Reason": "None"},
		job{"UserName": "bob", "Reason": "ReqNodeNotAvail, UnavailableNodes:c[1-2]"},
		job{"UserName": "bob", "Reason": "launch failed\nrequeued held", "PriorityLong": "0"},
		job{"UserName": "ann"})
	var got []string
	for j := range observe(t, c).Jobs.All() {
		got = append(got, j.User+":"+j.Reason)
	}
	want := []string{"ann:Resources", "bob:Resources", "bob:", "bob:ReqNodeNotAvail", "bob:launch failed requeued held", "ann:Resources"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestANodeHasTheReasonOfWhoeverClosedIt(t *testing.T) {
	const stamp = " [root@1700000000]"
	for _, tc := range []struct{ state, tail, want string }{
		{"IDLE+DRAIN", "Reason=Prolog error" + stamp, "closed: Prolog error"},
		{"MIXED+DRAIN", "Reason=NHC: [disk] a=b" + stamp + " Comment=mine [x@y]", "closed: NHC: [disk] a=b"},
		{"IDLE+FAIL", "Reason=fan Comment=mine", "closed: fan"},
		{"DOWN+NOT_RESPONDING", "Reason=Not responding" + stamp, "unavailable: Not responding"},
		{"IDLE+DRAIN", closedReason + stamp, "closed: "},
		{"ALLOCATED", "Comment=see Reason=none", "ok: "},
	} {
		f, c := newFake()
		f.prints["node"] = strings.TrimSpace(nodeLine("a", tc.state, "")) + " " + tc.tail + "\n"
		h := observe(t, c).Hosts[0]
		if got := fmt.Sprint(h.Status, ": ", h.Reason); got != tc.want {
			t.Errorf("%s %s is read as %q, want %q", tc.state, tc.tail, got, tc.want)
		}
	}
}
