package gridengine

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func message(kind int, text string, jobs ...string) string {
	var numbers string
	for _, job := range jobs {
		numbers += tag("ULNG_value", job)
	}
	return tag("element", tag("MES_job_number_list", numbers)+tag("MES_message_number", fmt.Sprint(kind))+tag("MES_message", text))
}

func TestAJobHasItsUserAndTheReasonOfItsKind(t *testing.T) {
	bob := tag("JB_owner", "bob")
	f := fake{
		jobs:   pending(1) + pending(2) + pending(3) + pending(4, bob) + pending(5, tag("tasks", "1-9:1")) + pending(6, tag("state", "hqw")),
		future: pending(1),
		details: tag("JB_job_number", "2") + tag("JB_job_number", "4") + tag("JB_job_number", "5") +
			tag("SME_message_list",
				message(6, "cannot run in queue &quot;x&quot; because it is not contained in its hard queue list (-q)", "2")+
					message(1, "too little on a", "9", "2")+message(1, "too little on b", "2")+message(2, "no access", "2")+message(3, "throttled", "5")) +
			tag("SME_global_message_list", message(40, "queue instance &quot;q@a&quot; dropped because it is full")+message(41, "All queues dropped")),
	}
	var got []string
	for j := range observe(t, f.cluster(site())).Jobs.All() {
		got = append(got, j.User+":"+j.Reason)
	}
	expect(t, "the jobs", strings.Join(got, "|"),
		"ann:|ann:too little on a; no access|ann:too little on a; no access|bob:All queues dropped|ann:throttled|ann:")
	expect(t, "the question", f.ran[len(f.ran)-1], "qstat -xml -j 5,2,4")
}

func TestAMessageIsOfOneOfThreeKinds(t *testing.T) {
	for text, want := range map[string]string{
		`(-l mem=9G) cannot run at host "a" because it offers only hc:mem=1G`:                   "demand demand",
		`(no project) does not have the correct project to run in cluster queue "a"`:            "demand demand",
		`cannot run in queue instance "a" because ckpt object "b" is not in ckpt list of queue`: "unexplained unexplained",
		"waits for the tide": "unexplained unexplained",
		"cannot run because requested ckpt object not found": "blocked unexplained",
	} {
		f := fake{jobs: pending(1) + pending(2), details: tag("JB_job_number", "1") + tag("SME_message_list", message(1, text, "1"))}
		var got []string
		for j := range observe(t, f.cluster(site())).Jobs.All() {
			switch {
			case j.Blocked != "":
				got = append(got, "blocked")
			case j.Unexplained:
				got = append(got, "unexplained")
			default:
				got = append(got, "demand")
			}
		}
		expect(t, "a job and its like, for "+text, strings.Join(got, " "), want)
	}
}

func TestAJobPendsSinceItWasLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dependent := tag("predecessor_jobs_req", "9")
		f := fake{jobs: pending(1, tag("state", "hqw")) + pending(2) + pending(3, dependent), future: pending(2)}
		c, began := f.cluster(site()), time.Now()
		observe(t, c)
		time.Sleep(time.Minute)
		observe(t, c)
		f.jobs, f.future = pending(1)+pending(2)+pending(3, dependent), ""
		for range 2 {
			time.Sleep(time.Minute)
			var got []time.Duration
			for j := range observe(t, c).Jobs.All() {
				got = append(got, j.PendingSince.Sub(began))
			}
			expect(t, "after a hold, a start time and a dependency", fmt.Sprint(got), "[2m0s 2m0s 0s]")
		}
	})
}

func TestAHostHasTheReasonsOfItsQueues(t *testing.T) {
	id := left(idResource, "i-1")
	f := fake{
		hosts: hostWith("error", id, queueWith("cloud.q", "E"), queueWith("alone.q", "d")) +
			hostWith("half", id, queueWith("cloud.q", "E"), queueWith("alone.q", "")) +
			hostWith("loaded", id, queueWith("cloud.q", "a"), queueWith("alone.q", "d")) +
			hostWith("ours", id, left(closedResource, "cloud.q"), queueWith("cloud.q", "d")) +
			hostWith("full", id, queueWith("cloud.q", "", "1", "2", "3", "4"), queueWith("alone.q", "S")),
		queues: tag("Queue-List", tag("name", "cloud.q@error")+tag("message", "marked QERROR")) +
			tag("Queue-List", tag("name", "cloud.q@loaded")+tag("load-alarm-reason", "\n\talarm hl:np_load_avg=2 load-threshold=1")),
	}
	reasons := func() (got []string) {
		for _, h := range observe(t, f.cluster(site())).Hosts {
			got = append(got, fmt.Sprint(h.Status, " ", h.Reason))
		}
		return got
	}
	expect(t, "the hosts", strings.Join(reasons(), "|"), "closed cloud.q is in error (E): marked QERROR; alone.q is disabled (d)|"+
		"ok cloud.q is in error (E)|ok cloud.q is in alarm (a): alarm hl:np_load_avg=2 load-threshold=1|closed |ok ")

	f.tamper = func(line string, output io.Reader) (io.Reader, error) {
		if strings.Contains(line, "-explain") {
			return strings.NewReader(""), errors.New("no answer")
		}
		return output, nil
	}
	expect(t, "with no explanation", reasons()[0], "closed cloud.q is in error (E); alone.q is disabled (d)")
}
