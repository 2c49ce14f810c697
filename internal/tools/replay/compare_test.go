package replay

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

func mustCompare(t *testing.T, h *History, s Setup, idleTimes ...time.Duration) *Comparison {
	t.Helper()
	c, err := Compare(t.Context(), h, WithIdleTimes([]Setup{s}, idleTimes), 0.02, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// steady has an hour's job every 66 minutes, and one more a day later.
func steady() *History {
	jobs := []submit{{48 * hour, hour, slots(4)}}
	for i := range 20 {
		jobs = append(jobs, submit{time.Duration(i) * 66 * minute, hour, slots(4)})
	}
	return historyOf(jobs...)
}

func TestAdvice(t *testing.T) {
	run := func(name string, cost, wait float64, left int) *Result {
		return &Result{Name: name, Jobs: 10, JobsLeft: left, Cost: &cost, PaidSlotHours: 1000 - cost, MeanWaitSeconds: wait}
	}
	for want, runs := range map[string][]*Result{
		"Choose b. It costs 1.5% more than the cheapest, a, and cuts the mean wait from 2m to 1m. The next step, c, would bring that to 30s for 18% more.": {
			run("d", 200, 5, 0), run("c", 120, 30, 0), run("b", 101.5, 60, 0), run("a", 100, 120, 0),
		},
		"Choose a. It is the cheapest, and jobs wait 2m on average. No other is noticeably quicker.": {run("b", 101, 119, 0), run("a", 100, 120, 0)},
		"Choose b. It is the cheapest, and jobs wait 2m on average. No other is noticeably quicker. Runs that leave more jobs unserved were not considered.": {
			run("a", 10, 1, 5), run("b", 100, 120, 1),
		},
		"Choose b. It is the cheapest, and jobs wait 1m on average. No other is noticeably quicker. Some prices are unknown, so slot-hours stand for cost.": {
			run("a", 10, 60, 0), run("b", 100, 60, 0), {Name: "c", Jobs: 10, PaidSlotHours: 2000, MeanWaitSeconds: 60},
		},
		"No job ran, so there is nothing to choose from.": {run("a", 0, 0, 10), run("b", 0, 0, 10)},
	} {
		c := &Comparison{Runs: runs, margin: 0.02}
		c.choose()
		if got := strings.Join(c.advice(), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestIdleTimesSideBySide(t *testing.T) {
	c, err := Compare(t.Context(), steady(), WithIdleTimes([]Setup{siteOf(4)}, []time.Duration{minute, 10 * minute, 0}), 0.07, nil)
	var out strings.Builder
	if err != nil || c.Write(&out) != nil {
		t.Fatal(err)
	}
	// 21 hosts for 63 minutes; or one for 19*66+70 and one for 72; or one for 49 hours.
	if diff := cmp.Diff(`RUN         JOBS  LEFT  HOSTS  SLOT_H_USED  SLOT_H_PAID  PAID/USED  COST  MEAN_WAIT  P95_WAIT
idle 1m     21    0     21     84.0         88.2         1.050      4.41  2m         2m
idle 10m    21    0     2      84.0         93.1         1.108      4.65  11s        2m
idle never  21    0     1      84.0         196.0        2.333      9.80  6s         0s

Choose idle 10m.
It costs 5.5% more than the cheapest, idle 1m, and cuts the mean wait from 2m to 11s.
The next step, idle never, would bring that to 6s for 111% more.
Put LSB_RC_EXTERNAL_HOST_IDLE_TIME=10m in ebrokerd.conf.
Costs are estimates, for compute alone.
`, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestJSON(t *testing.T) {
	decode := func(c *Comparison) (fields map[string]json.RawMessage) {
		text, err := json.Marshal(c)
		if err != nil || json.Unmarshal(text, &fields) != nil {
			t.Fatal(err, string(text))
		}
		return fields
	}
	s := siteOf(4)
	s.Config.Templates[0].Price = nil
	h := historyOf(submit{0, 53 * minute, slots(3)}, submit{0, hour, ask{slots: 1, memMB: 99000}})
	one := decode(mustCompare(t, h, s))
	for key, want := range map[string]string{
		"jobs": "2", "jobsLeft": "1", "usedSlotHours": "2.65", "paidSlotHours": "4", "cost": "null",
		"meanWaitSeconds": "120", "p95WaitSeconds": "120", "skipped": "[]",
	} {
		if got := string(one[key]); got != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
	if several := decode(mustCompare(t, h, s, hour, minute)); string(several["choice"]) != `"idle 1m"` || !strings.HasPrefix(string(several["runs"]), `[{"name":"idle 1h"`) {
		t.Errorf("got %s of %s", several["choice"], several["runs"])
	}
}

func TestAWarningNamesItsRunsUnlessItIsTrueOfAll(t *testing.T) {
	c := &Comparison{Runs: []*Result{{Name: "a", Notes: []string{"x"}}, {Name: "b", Notes: []string{"x"}, Left: []Left{{1, "why", []string{"7"}}}}}}
	if diff := cmp.Diff([]string{"x", "in b: 1 job never ran (7): why"}, c.Warnings()); diff != "" {
		t.Error(diff)
	}
}

func report(t *testing.T, c *Comparison) string {
	t.Helper()
	var page strings.Builder
	if err := c.Report(&page); err != nil {
		t.Fatal(err)
	}
	if bad := regexp.MustCompile(`NaN|Inf\b|ZgotmplZ|<script|<img|https?:|src=|url\(|\x1b`).FindString(page.String()); bad != "" {
		t.Errorf("the page has %q", bad)
	}
	return page.String()
}

func TestTheReportKeepsTextAsText(t *testing.T) {
	const name = `</title></svg><script>"&` + "\x1b"
	s := siteOf(4)
	s.Name, s.Config.Templates[0].ID = name, name
	h := historyOf(submit{0, hour, slots(1)}, submit{0, hour, ask{slots: 1, requirement: "select[type=='<img>']"}})
	h.Files = []string{"<script>"}
	h.skip(1, name)
	c, err := Compare(t.Context(), h, []Setup{s, s}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	if page := report(t, c); strings.Count(page, "&lt;/title&gt;&lt;/svg&gt;&lt;script&gt;") < 10 || !strings.Contains(page, "&lt;img&gt;") {
		t.Error("the names are not on the page")
	}
}

func TestTheReportOfYearsIsSmall(t *testing.T) {
	jobs := workloads[2].jobs(1500)
	for i := range jobs {
		jobs[i].at, jobs[i].runs = 1000*jobs[i].at, 1000*jobs[i].runs
	}
	c := mustCompare(t, historyOf(jobs...), siteOf(4, 8, 16, 32), minute, hour)
	page := report(t, c)
	for _, want := range []string{"Choose idle 1m.", "Jan 2029", "Cost against mean wait", "Cost by template", "cloud/s32", "Pending jobs", money(c.Runs[1].Cost)} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if len(page) > 60_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestTheReportOfNextToNothing(t *testing.T) {
	free := siteOf(4)
	free.Config.Templates[0].Price, free.Boot = new(0.0), 0
	for _, s := range []Setup{siteOf(), free} {
		if page := report(t, mustCompare(t, historyOf(submit{0, 0, slots(1)}), s, minute, 0)); !strings.Contains(page, "Replay of 1 job<") {
			t.Error(page)
		}
	}
}

func TestLevelsKeepAPeakShorterThanAPeriod(t *testing.T) {
	span := func(from, to time.Duration) ledger.Span {
		return ledger.Span{From: monday.Add(from), To: monday.Add(to)}
	}
	l := timeline{Span: span(0, periods*hour)}.levels([]ledger.Span{
		span(30*minute, 2*hour), span(hour, 75*minute), span(75*minute, 90*minute), span(150*minute, 150*minute),
	})
	if !slices.Equal(l.peak[:4], []float64{1, 2, 0, 0}) || !slices.EqualFunc(l.mean[:4], []float64{0.5, 1.5, 0, 0}, near) {
		t.Errorf("the peaks are %v, and the means %v", l.peak[:4], l.mean[:4])
	}
}

func TestOnlyALongRunShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := PrintProgress(&out)
		for done := range 10 {
			progress("replaying", done, 10)
			time.Sleep(second)
		}
		if got := out.String(); got != "replaying: 20%\nreplaying: 70%\n" {
			t.Errorf("got %q", got)
		}
	})
}
