package lsf

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

const (
	ibm      = "data/lsf-outputs/"
	volclava = "data/scheduler-outputs/volclava/"
)

func contents(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func capture(t *testing.T, name string) string { return contents(t, testenv.Shared(t, name)) }

func reader(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

// summary is a line for each pending job that says all but its queue and time.
func summary(jobs []scheduler.Job) (lines []string) {
	for _, j := range jobs {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s x%d slots=%d/%d %s %s [%s] %s",
			j.ID, j.Count, j.Slots, j.SlotsPerHost, when(j.MemMB > 0, fmt.Sprint("mem=", j.MemMB)), when(j.Exclusive, "alone"), j.Select, j.Blocked)), " "))
	}
	return lines
}

// replay observes a cluster whose commands print captures.
func replay(t *testing.T, classic bool, captures map[string]string) *scheduler.Observation {
	t.Helper()
	f := newFake(t, classic)
	for command, name := range captures {
		f.can(command, reply{Stdout: capture(t, name)})
	}
	return observe(t, testConfig())
}

func TestCapturesOfAFullVolclava(t *testing.T) {
	for _, form := range []string{"bjobs-UF.txt", "bjobs-l.txt"} {
		o := replay(t, true, map[string]string{
			"bhosts -w": volclava + "bhosts-w.txt", "lshosts -w": volclava + "lshosts-w.txt",
			"bjobs -u all -UF": volclava + form, "bjobs -u all -A": volclava + "bjobs-A.txt",
		})
		equal(t, o.Hosts, []scheduler.Host{{
			Name: "head", Status: "ok", Detail: "closed_Full", Slots: 4, UsedSlots: 4, Jobs: 3, MemMB: new(24102), UsedMemMB: new(512), UsedGPUs: new(0),
		}}, butServes)
		equal(t, summary(o.Jobs.Unpack()), []string{
			"4 x1 slots=1/0 mem=256 [(awshost && mem>100) && (type == any)]",
			"5 x1 slots=4/2 [type == local]",
			"6 x1 slots=1/0 alone [type == local]",
			"7 x1 slots=1/0 mem=900000 [(maxmem>900000) && (type == local)]",
			"8 x1 slots=2/0 [(awshost) && (type == any)]",
			"9 x1 slots=1/0 [type == local] it is held",
			"10 x1 slots=1/0 [type == local] LSF says: Job dependency condition not satisfied",
			"3[3] x4 slots=1/0 [type == local]",
			"16 x1 slots=1/0 [(defined(awshost)) && (type == any)]",
		})
		equal(t, o.Jobs.At(0).PendingSince.Format(time.Stamp), "Dec 25 10:59:18")
	}
}

func TestCapturesOfVolclavaWithABorrowedHost(t *testing.T) {
	for file, status := range map[string]scheduler.Status{"bhosts-w-dynamic.txt": "ok", "bhosts-w-closed.txt": "closed", "bhosts-R.txt": "closed"} {
		o := replay(t, true, map[string]string{
			"bhosts -w": volclava + file, "lshosts -w": volclava + "lshosts-w-dynamic.txt", "bjobs -u all -UF": volclava + "bjobs-UF-dynamic.txt",
		})
		h := o.Hosts[0]
		equal(t, fmt.Sprintln(h.Name, h.Status, h.Jobs, h.UsedSlots, *h.UsedMemMB, o.Jobs.Len()), fmt.Sprintln("c1", status, 2, 2, 256, 5))
	}
}

func TestCapturesOfLSF(t *testing.T) {
	for file, want := range map[string][]string{
		ibm + "bjobs-o-run-pend.json": {"221 x1", "222 x1"}, ibm + "bjobs-p-o.json": {"221 x1", "222 x1"},
		ibm + "bjobs-o-hms-wide.json": nil, ibm + "bjobs-none.txt": nil, volclava + "bjobs-none-json.txt": nil, volclava + "bjobs-none.txt": nil,
		volclava + "bjobs-o-json.json": {"4 x1", "5 x1", "6 x1", "7 x1", "8 x1", "9 x1 it is held", "10 x1", "3 x1", "3 x1", "3 x1", "3 x1", "16 x1"},
	} {
		o := replay(t, false, map[string]string{"bhosts -X": ibm + "bhosts-o.json", "bjobs": file})
		equal(t, verdicts(o), want)
		equal(t, o.Hosts, []scheduler.Host{{Name: "ip-10-30-9-105", Status: "ok", Detail: "closed_Full", Slots: 4, UsedSlots: 4, Jobs: 1}}, butServes)
	}

	o := replay(t, true, map[string]string{"bhosts -w": ibm + "bhosts-rc-w.txt", "lshosts -w": ibm + "lshosts-w.txt"})
	equal(t, o.Hosts[1], scheduler.Host{Name: "icgen2host-10-241-0-42", Status: "ok", Detail: "ok", Slots: 4, UsedSlots: 2, Jobs: 1, MemMB: new(15872)}, butServes)
	equal(t, fmt.Sprint(o.Hosts[1].Serves.Attributes), "[{type String X86_64 0 false} {model String Intel_E5 0 false} {icgen2host Boolean  1 false}]")

	ids, err := readInstanceIDs(reader(capture(t, ibm+"lshosts-s.txt")))
	check(t, err)
	equal(t, ids, map[string]string{"icgen2host-xxx-yyy-zzz-46": "0757_95e39240-22e7-4734-8fd5-9988ab247801"})
	machines, err := readMachines(reader(capture(t, ibm+"lshosts-o.txt")))
	check(t, err)
	equal(t, machines["ip-11-21-111-198.ec2.internal"].memMB, 16030)
}

func TestCapturesOfShortAnswers(t *testing.T) {
	for file, want := range map[string]string{ibm + "lsid.txt": "test-cluster", volclava + "lsid.txt": "volclava"} {
		name, err := readClusterName(reader(capture(t, file)))
		check(t, err)
		equal(t, name, want)
	}
	comments := map[string]comment{}
	check(t, readComments(reader(capture(t, volclava+"bhosts-l.txt")), comments))
	closed := capture(t, volclava+"bhosts-l-closed.txt")
	check(t, readComments(reader(closed), comments))
	equal(t, fmt.Sprint(comments), "map[c1:{false idle, returning closed_Adm} head:{false  closed_Full}]")
	check(t, readComments(reader(strings.Replace(closed, "idle, returning", closeMark, 1)), comments))
	equal(t, comments["c1"].ours, true)

	equal(t, badField.FindStringSubmatch(capture(t, volclava+"bjobs-o-unsupported.txt"))[1], "JOBINDEX")
	for _, answer := range strings.Split(capture(t, volclava+"unsupported-options.txt"), "$ ")[1:] {
		if !badOption.MatchString(answer) {
			t.Errorf("this is not taken for a refusal:\n%s", answer)
		}
	}
}

// The other captures are of forms that are never asked for. None may pass for a
// list of jobs or hosts, least of all for an empty one.
func TestNoOtherCaptureIsTakenForAListing(t *testing.T) {
	jobs := func(read func(*bufio.Reader, func(*job)) error) func(*bufio.Reader) error {
		return func(r *bufio.Reader) error { return read(r, func(*job) {}) }
	}
	var hosts []scheduler.Host
	for patterns, read := range map[string]func(*bufio.Reader) error{
		"bjobs-UF* bjobs-l.txt": jobs(readJobsText), "bjobs*.json": jobs(readJobsJSON),
		"bhosts-w* bhosts-R.txt bhosts-rc-w.txt": into(&hosts, readHostsText), "bhosts-o.json": into(&hosts, readHostsJSON),
	} {
		for _, dir := range []string{ibm, volclava} {
			files, err := os.ReadDir(testenv.Shared(t, dir))
			check(t, err)
			for _, file := range files {
				want := slices.ContainsFunc(strings.Fields(patterns), func(pattern string) bool {
					matched, _ := filepath.Match(pattern, file.Name())
					return matched
				})
				if err := read(reader(capture(t, dir+file.Name()))); (err == nil) != want {
					t.Errorf("the reader of %s, given %s: %v", patterns, file.Name(), err)
				}
			}
		}
	}
}

// ownCapture is of volclava 2.2, after the hosts under its jobs had died. Some
// jobs have names that imitate other fields.
const ownCapture = "testdata/volclava-bjobs-UF.txt"

func TestNamesThatImitateFields(t *testing.T) {
	var got []string
	check(t, readJobsText(reader(contents(t, ownCapture)), func(j *job) {
		if j.index < 2 {
			got = append(got, fmt.Sprintln(name(j.id, j.index), j.status, j.queue, j.user, j.hosts, j.notBefore, j.askedHosts, j.asked, j.flaw))
		}
	}))
	for i := range got {
		got[i] = strings.Join(strings.Fields(got[i]), " ")
	}
	equal(t, got, []string{
		"1[1] UNKWN normal alice [c2] awshost",
		"2 PEND normal alice [] select[awshost && vcs>0] rusage[vcs=1]",
		"3 PEND normal alice [] Fri Dec 25 23:59:00",
		"4 PSUSP normal alice [] head",
		"7 PEND normal alice [] awshost:mem=20",
		"8 PSUSP normal z []",
	})
	var flaw string
	text := strings.Replace(contents(t, ownCapture), "Job Name <x>", "Job Name <x>, Status <RUN>, Queue <other>", 1)
	check(t, readJobsText(reader(text), func(j *job) { flaw += j.flaw }))
	equal(t, flaw, "its name or command hides its status and queue")
}

func TestAListingCutAnywhereFails(t *testing.T) {
	var record fakeJob
	record.fillIn(1)
	first, _, _ := strings.Cut(contents(t, ownCapture), separator)
	text := first + separator + record.long() + "\n"
	// Until a job has shown its requirement, this is a whole listing of OpenLava's.
	openLava := strings.Index(text, " RESOURCE REQUIREMENT")
	for _, c := range []struct {
		text string
		read func(*bufio.Reader, func(*job)) error
	}{
		{text, readJobsText},
		{strings.TrimSpace(asJSON("bjobs", "JOBS", "jobid stat", []*fakeJob{&record, &record}, (*fakeJob).fields).Stdout), readJobsJSON},
	} {
		for n := range len(c.text) + 1 {
			r := reader(c.text[:n])
			err := skipPreamble(r)
			if err == nil {
				err = c.read(r, func(*job) {})
			}
			if whole := n == len(c.text) || n == openLava; (err == nil) != whole {
				t.Errorf("after %q: %v", c.text[max(n-40, 0):n], err)
			}
		}
	}
}

func readInstanceIDs(r *bufio.Reader) (map[string]string, error) {
	rows, err := readResources(r)
	if err != nil {
		return nil, err
	}
	return instanceIDs(rows)
}
