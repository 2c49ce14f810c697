package lsf

import (
	"bufio"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
)

var jobName = regexp.MustCompile(`^0*[1-9]\d*(\[[1-9]\d*\])?$`)

// checkJobs holds whatever a reader makes of some text to the contract.
func checkJobs(t *testing.T, text string, read func(*bufio.Reader, func(*job)) error) {
	cfg := testConfig()
	cfg.Reservations, cfg.Accounts = config.Reservations{Unit: "G"}, config.Accounts{ByUser: true}
	c, pending := newJobSummary(newPolicy(cfg), nil, nil), 0
	_ = read(reader(text), func(j *job) { // most text is rejected, after some jobs or none
		if id := name(j.id, j.index); !jobName.MatchString(id) {
			t.Errorf("%q could be given to bkill", id)
		}
		if j.pending() {
			pending++
		}
		c.add(j)
	})
	jobs := c.demand(&facts{
		shared: []resource{{"vcs", "2", []string{"ALL"}}}, users: map[string]userRow{"default": {5, -1}}, throttles: map[string]int{"1": 2},
	})
	for j := range jobs.All() {
		if j.Count < 1 || j.Slots < 1 || j.SlotsPerHost > j.Slots || min(j.SlotsPerHost, j.MemMB, j.HostMemMB, j.GPUs) < 0 {
			t.Errorf("a job is read as %+v", j)
		}
		pending -= j.Count
	}
	if pending != 0 {
		t.Errorf("%d pending jobs are not accounted for", pending)
	}
}

func seedJobs() []*fakeJob {
	jobs := append(array(fakeJob{id: 1, resreq: "select[vcs>0 && mem>1] rusage[vcs=1:mem=(2 1)/job]"}, 1, 3, 1),
		&fakeJob{slots: 2, host: "a", gpus: "1/task", resreq: "span[ptile=1]", exclusive: true},
		&fakeJob{notBefore: time.Now().Add(time.Hour), askedHosts: "a b", forwardedTo: "c", resreq: "rc_account=='x'"})
	for i, j := range jobs {
		j.fillIn(i + 1)
	}
	return jobs
}

func FuzzJobsText(f *testing.F) {
	f.Add(strings.TrimLeft(contents(f, ownCapture)[:2500], "\n"))
	for _, j := range seedJobs() {
		f.Add(j.long()[1:] + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) { checkJobs(t, text, readJobsText) })
}

func FuzzJobsJSON(f *testing.F) {
	fields := strings.Join(requiredFields, " ") + " " + strings.Join(otherFields, " ")
	f.Add(asJSON("bjobs", "JOBS", fields, seedJobs(), (*fakeJob).fields).Stdout)
	f.Add(`{"JOBS":1,"RECORDS":[{"JOBID":"7","ERROR":"Job <7> is not found"}]}`)
	f.Fuzz(func(t *testing.T, text string) { checkJobs(t, text, readJobsJSON) })
}

func FuzzTables(f *testing.F) {
	f.Add("HOST_NAME STATUS MAX NJOBS RSV type model maxmem\na closed_Full 4 4 1 linux x 15.5G\n")
	f.Add(`{"HOSTS":1,"RECORDS":[{"HOST_NAME":"a","STATUS":"ok","MAX":"-","NJOBS":"0","RSV":"0"}]}`)
	f.Add("RESOURCE TOTAL RESERVED LOCATION\nvcs 3 0.0 a\n    b\ninstanceID i-1\n   a\n")
	f.Add("QUEUE_NAME STATUS MAX JL/U NJOBS USER/GROUP\nq Open:Inact 1 - 0 u\n")
	f.Add("JOBID ARRAY_SPEC\n1 a[1-2]%1 u\n")
	f.Add("HOST a\nADMIN ACTION COMMENT: " + closeMark + "\nMy cluster name is c\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(*bufio.Reader) ([]scheduler.Host, error){readHostsText, readHostsJSON} {
			hosts, err := read(reader(text))
			for _, h := range hosts {
				if err == nil && (h.Name == "" || h.Slots < 0 || h.UsedSlots < 0) {
					t.Errorf("a host is read as %+v", h)
				}
			}
		}
		rows, _ := readResources(reader(text))
		for _, row := range rows {
			if p := newPool(row.name, row.value); p != nil && !(p.free >= 0) {
				t.Errorf("%v of %s are free", p.free, row.name)
			}
		}
		machines, _ := readMachines(reader(text))
		for name, m := range machines {
			if m.memMB < 0 {
				t.Errorf("%s has %d MB", name, m.memMB)
			}
		}
		// These need only not panic.
		_, _ = instanceIDs(rows)
		_, _ = readGroups(reader(text))
		_, _ = readCounters(reader(text))
		_, _ = readDynamic(reader(text))
		_, _ = readJobGroups(reader(text))
		_, _ = readQueueHosts(reader(text))
		_, _ = readQueues(reader(text))
		_, _ = readUsers(reader(text))
		_, _ = readThrottles(reader(text))
		_, _ = readClusterName(reader(text))
		_ = readComments(reader(text), map[string]comment{})
	})
}
