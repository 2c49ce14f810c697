package schedulertest

import "github.com/ebroker-project/ebroker/internal/scheduler"

var rerunScenarios = []scenario{
	{"requeueing a host that answers", requeueingAHostThatAnswers},
	{"requeueing a host that is lost", requeueingAHostThatIsLost},
	{"removing a host with jobs", removingAHostWithJobs},
}

func requeueingAHostThatAnswers(w *world) {
	other := w.join("i-other")[0]
	elsewhere := w.run(Job{Slots: HostSlots})[0]
	host := w.join("i-1")[0]
	jobs := w.run(Job{}, Job{Once: true})
	again, once := jobs[0], jobs[1]

	w.act(scheduler.Close, host)
	w.act(scheduler.Requeue, host)
	w.await(Pending, again)
	w.awaitHost(host, "closed with 1")
	equal(w, "the job that forbids a rerun", w.State(once), Running)

	w.Kill(host.Name)
	w.remove(host)
	w.await(Ended, once)
	equal(w, "the job that allows a rerun", w.State(again), Pending)
	equal(w, "the other host's job", w.State(elsewhere), Running)
	w.expectHost("beside one that is requeued", other, "ok with 1")
}

func requeueingAHostThatIsLost(w *world) {
	host := w.join("i-1")[0]
	jobs := w.run(Job{}, Job{Once: true})
	w.Kill(host.Name)
	w.Silence(host.Name)
	w.awaitHost(host, "unavailable with 2")

	w.act(scheduler.Requeue, host)
	w.await(Pending, jobs[0])
	w.await(Ended, jobs[1])
	w.awaitHost(host, "unavailable with 0")
}

// The scheduler has not yet noticed the host's end, and the next instance takes its name.
func removingAHostWithJobs(w *world) {
	host := w.join("i-1")[0]
	jobs := w.run(Job{}, Job{Once: true})
	w.Kill(host.Name)
	w.remove(host)
	w.await(Pending, jobs[0])
	w.await(Ended, jobs[1])

	heir := w.join("i-2")[0]
	equal(w, "the next instance's name", heir.Name, host.Name)
	w.await(Running, jobs[0])
	w.act(scheduler.Remove, host)
	w.expectHost("after a late removal of the host that had its name", heir, "ok with 1")
	equal(w, "the job that forbids a rerun", w.State(jobs[1]), Ended)
}
