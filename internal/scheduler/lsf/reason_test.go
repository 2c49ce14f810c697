package lsf

import (
	"fmt"
	"strings"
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

// The wordings are those of volclava, of LSF's header file, and of captures of LSF 10.1.
func TestKindsOfReason(t *testing.T) {
	for want, wordings := range map[reasonKind][]string{
		notLookedAt: {
			"New job is waiting for scheduling", "Waiting for re-scheduling after switching queue", "Requeued job is waiting for rescheduling",
			"Waiting for scheduling after resumed by user", "System is not ready for scheduling after reconfiguration",
		},
		notReleased: {
			"The job has a specified start time", "Dependency condition invalid or never satisfied", "The parent group is held",
			"The job was suspended by LSF admin or root while pending",
		},
		incurable: {
			"The queue has not enough job slots for the parallel job", "User has reached the per-user job slot limit of the queue",
			"Not enough per-user job slots of the queue for the parallel job", "The user has reached his/her job slot limit",
			"One of user's groups has not enough job slots for the parallel job", "The job array has reached its running element limit",
			"Resource (mem) limit defined on queue has been reached", "Resource (slots) limit defined cluster wide has been reached",
			"JOBS limit defined for the project has been reached", "JOBS limit defined cluster-wide has been reached",
			"Optimum number of running jobs for SLA has been reached", "Specified reservation has expired or has been deleted",
			"Host does not belong to the specified advance reservation", "Not enough reserved job slots at this time for specified reservation ID",
			"Job will not finish before queue's run window is closed", "Job no longer satisfies application PROCLIMIT configuration",
			"Job slot request cannot satisfy compound resource requirement", "The queue is inactivated by its time windows",
		},
		wantOfRoom: {
			"Job slot limit reached", "Not enough job slot(s)", "Queue's per-host job slot limit reached", "User group's per-CPU job slot limit reached",
			"Host's per-user job slot limit reached", "Not enough hosts to meet the job's spanning requirement", "Running an exclusive job",
			"Job's requirement for exclusive execution not satisfied", "Not enough job slot(s) while advance reservation is active",
			"Resource (slots) limit defined on host and/or host group has been reached", "JOBS limit defined on host or host group has been reached",
			"Job's requirements for resource reservation not satisfied (Resource: mem)", "Just started a job recently", "Load threshold reached",
			"Affinity resource requirement cannot be met because there are not enough processor units to satisfy the job affinity request",
		},
		wrongHost: {
			"Job's resource requirements not satisfied", "Not usable to the queue", "Not specified in job submission", "Closed by LSF administrator",
			"Load information unavailable", "Unable to reach slave batch server", "Not the same type as the submission host", "Remote queue is congested",
		},
		unknownReason: {"The job's pre-exec command exited with non-zero status", "There is no such user account", "Maxcus cannot be satisfied"},
	} {
		for _, wording := range wordings {
			if got := kindOfReason(strings.ToLower(wording)); got != want {
				t.Errorf("%q is of kind %d, want %d", wording, got, want)
			}
		}
	}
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
		equal(t, hostReasons(t)[0], "closed: ")
		f.can("bhosts -l", reply{Stdout: "HOST  Sick\nSTATUS CPUF\nok 1.00\nHOST  silent\nHOST  ours\n"})
		equal(t, hostReasons(t)[:2], []string{"closed: ", "closed: closed_Adm"})
	})
}

func TestCommentsMayBeATable(t *testing.T) {
	f := newFake(t, false)
	f.addHosts(&fakeHost{name: "a", closed: true})
	f.can("bhosts -l", reply{Stdout: "HOST  a\n ADMIN ACTION COMMENTS:\n  LockId  Admin  Comment\n  disk  root  bad disk\n\n MORE:\n  text\n"})
	equal(t, hostReasons(t), []string{"closed: disk root bad disk"})
}
