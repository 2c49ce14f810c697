package lsf

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// listing is the output of bjobs, made as it is read.
type listing struct {
	// records are taken in turn, each with its ID in place of idMark.
	records             []string
	between, end, ready string
	made, jobs          int
}

const idMark = 424242424

func (l *listing) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if l.ready == "" {
			if l.made == l.jobs {
				return n, io.EOF
			}
			l.made++
			l.ready = strings.Replace(l.records[l.made%len(l.records)], strconv.Itoa(idMark), strconv.Itoa(l.made), 1) + l.between
			if l.made == l.jobs {
				l.ready = strings.TrimSuffix(l.ready, l.between) + l.end
			}
		}
		copied := copy(p[n:], l.ready)
		l.ready, n = l.ready[copied:], n+copied
	}
	return n, nil
}

// cpuTime leaves out what the machine does for others.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkMillionJobs reads pending jobs of 500 kinds, no two neighbours alike
// and none in an array, from the output of bjobs to the finished list.
func BenchmarkMillionJobs(b *testing.B) {
	const few, many, allowed = 100_000, 1_000_000, 12
	var texts, records []string
	for i := range 500 {
		j := fakeJob{id: idMark, user: fmt.Sprint("user", i%50), resreq: fmt.Sprintf("select[awshost && (type == any)] order[r15s:pg] rusage[mem=%d.00:vcs=1.00]", 100+i)}
		j.fillIn(0)
		asked := map[string]string{}
		for _, field := range slices.Concat(requiredFields, otherFields) {
			asked[strings.ToUpper(field)] = j.fields()[strings.ToUpper(field)]
		}
		record, err := json.Marshal(asked)
		check(b, err)
		texts, records = append(texts, j.long()), append(records, string(record))
	}
	for _, form := range []struct {
		name string
		read func(*bufio.Reader, func(*job)) error
		make func(jobs int) *listing
	}{
		{"json", readJobsJSON, func(jobs int) *listing {
			return &listing{records: records, between: ",\n", end: "]}\n", ready: fmt.Sprintf(`{"JOBS":%d,"RECORDS":[`, jobs), jobs: jobs}
		}},
		{"classic", readJobsText, func(jobs int) *listing { return &listing{records: texts, between: separator, end: "\n", jobs: jobs} }},
	} {
		b.Run(form.name, func(b *testing.B) {
			p := newPolicy(testConfig())
			// measure gives the mean time of some rounds, and the memory held at the end of one.
			measure := func(jobs, rounds int) (mean time.Duration, held float64) {
				for range rounds {
					runtime.GC()
					began := cpuTime(b)
					c, r := newJobSummary(p, nil, nil), bufio.NewReaderSize(form.make(jobs), 64<<10)
					check(b, skipPreamble(r))
					check(b, form.read(r, c.add))
					list := c.demand(&facts{shared: []resource{{"vcs", strconv.Itoa(few / 2), []string{"ALL"}}}})
					mean += (cpuTime(b) - began) / time.Duration(rounds)
					if list.Len() != jobs || list.At(few/2-1).Blocked != "" || list.At(few/2).Blocked == "" {
						b.Fatalf("of %d jobs, %d were read, or the wrong ones have licences", jobs, list.Len())
					}
					held = testenv.Heap()
					runtime.KeepAlive(c)
					runtime.KeepAlive(list)
				}
				return mean, held
			}
			for b.Loop() {
				short, _ := measure(few, 10)
				long, held := measure(many, 2)
				ratio := float64(long) / float64(short)
				b.ReportMetric(short.Seconds(), "s/100k")
				b.ReportMetric(long.Seconds(), "s/1M")
				b.ReportMetric(held/many, "B/job")
				b.ReportMetric(ratio, "ratio")
				if ratio > allowed {
					b.Errorf("%d jobs take %.1f times as long as %d, and may take %d times", many, ratio, few, allowed)
				}
			}
		})
	}
}
