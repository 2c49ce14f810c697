package lsf

import (
	"fmt"
	"testing"
)

func TestAJobHasItsUserAndReason(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.submit(
			&fakeJob{user: "ann"},
			&fakeJob{user: "bob", reason: "Job slot limit reached: 12 hosts; Load information unavailable: 1 host"},
			&fakeJob{user: "bob", reason: "New job is waiting for scheduling", resreq: "2*{mem>1} + {mem>2}"},
		)
		var got []string
		for j := range observe(t, testConfig()).Jobs.All() {
			got = append(got, j.User+": "+j.Reason)
		}
		equal(t, got, []string{
			"ann: Job slot limit reached", "bob: Job slot limit reached; Load information unavailable", "bob: New job is waiting for scheduling",
		})
	})
}

func hostReasons(t *testing.T) (list []string) {
	t.Helper()
	for _, h := range observe(t, testConfig()).Hosts[1:] {
		list = append(list, fmt.Sprint(h.Status, ": ", h.Reason))
	}
	return list
}

func TestAHostHasTheCommentOfWhoeverClosedIt(t *testing.T) {
	forms(t, func(t *testing.T, f *fake) {
		f.addHosts(
			&fakeHost{name: "Sick", closed: true, comment: `"NHC: /home is not mounted"`}, &fakeHost{name: "silent", closed: true},
			&fakeHost{name: "ours", closed: true, comment: closeMark}, &fakeHost{name: "full", comment: "repaired"},
			&fakeHost{name: "ibm", status: "closed_RC", comment: "repaired"},
		)
		equal(t, hostReasons(t), []string{"closed: NHC: /home is not mounted", "closed: closed_Adm", "closed: ", "ok: ", "closed: closed_RC"})

		f.can("bhosts -l", badHost)
		equal(t, hostReasons(t)[0], "closed: closed_Adm")
	})
}

func TestCommentsMayBeATable(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", closed: true})
	f.can("bhosts -l", reply{Stdout: "HOST  a\n ADMIN ACTION COMMENTS:\n  LockId  Admin  Comment\n  disk  root  bad disk\n\n MORE:\n  text\n"})
	equal(t, hostReasons(t), []string{"closed: disk root bad disk"})
}
