package slurm

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/scheduler/ration"
	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
)

// squeue quotes nothing, so we end fields with control characters, and ask for no
// field that holds a user's free text.
const (
	fieldEnd  = "\x1f"
	recordEnd = "\x1e"
)

// The fields that differ from job to job. Those of a [request] follow them.
const (
	fieldID = iota
	fieldState
	fieldNodes
	fieldSharing
	fieldArray
	fieldElements
	fieldPriority
	fieldSubmitted
	fieldEligible
	fieldDependency
	fieldUser
	fieldReason
	fieldTimeLimit
	jobFields
)

var jobFieldNames = [jobFields]string{
	"JobID", "State", "NodeList", "OverSubscribe", "ArrayJobID", "ArrayTaskID",
	"PriorityLong", "SubmitTime", "EligibleTime", "Dependency", "UserName", "Reason", "TimeLimit",
}

func squeueArgs(s settings) []string {
	names := slices.Concat(jobFieldNames[:], requestFieldNames[:])
	if s.since(exclusiveFieldSince) {
		names[fieldSharing] = "Exclusive"
	}
	format := strings.Join(names, ":"+fieldEnd+",") + ":" + recordEnd
	return []string{"--all", "--local", "--noconvert", "--sort=-p,i", "--Format=" + format}
}

// From this release on, OverSubscribe is NO for any job that shares no CPU.
const exclusiveFieldSince = "26.05"

// queue gathers one listing of the jobs.
type queue struct {
	requestReader *requestReader
	nodes         map[string]*node
	now           time.Time

	pending []pending
	labels  labels
	// started counts the elements of each array that have started, and so count against
	// its throttle.
	started map[string]int
	// throttles are by array.
	throttles map[string]int
	// oneNode are the jobs that may not spread, by Slurm's ID.
	oneNode map[string]bool

	needsDetails, needsLicences bool
}

// pending is a job, or elements of an array, before it is known what could start.
type pending struct {
	*request
	// id is Slurm's own, and name is as users write it.
	id, name, array string
	since           int64
	count, seconds  int32
	exclusive       bool
	// label is an index into the queue's labels.
	label   int32
	blocked string
}

func newQueue(m *requestReader, nodes []*node) *queue {
	q := &queue{
		requestReader: m, nodes: make(map[string]*node, len(nodes)), now: time.Now(),
		labels:  labels{places: map[wording]int32{}},
		started: map[string]int{}, throttles: map[string]int{}, oneNode: map[string]bool{},
	}
	for _, n := range nodes {
		q.nodes[n.name] = n
	}
	return q
}

func (q *queue) read(r io.Reader) error { return jobRecordsOf(r, q.add) }

// jobRecordsOf takes squeue's output. Even an empty queue has a heading, so output
// without one is a failure.
func jobRecordsOf(r io.Reader, add func(string) error) error {
	headed := false
	err := records(r, recordEnd+"\n", func(record string) error {
		if headed {
			return add(record)
		}
		headed = strings.HasPrefix(record, "JOBID"+fieldEnd)
		if !headed {
			return fmt.Errorf("it printed %.60q where its heading was expected", record)
		}
		return nil
	})
	if err == nil && !headed {
		return errCutShort
	}
	return err
}

func (q *queue) add(record string) error {
	var f [jobFields]string
	for i := range f {
		f[i], record, _ = strings.Cut(record, fieldEnd)
		f[i] = emptyIfUnset(f[i])
	}
	if f[fieldState] == "PENDING" || f[fieldNodes] == "" {
		q.addPending(&f, record)
		return nil
	}
	// If a running job were missed, its host could be returned under it.
	names, err := hostlist.Expand(f[fieldNodes])
	if err != nil {
		return fmt.Errorf("job %.20q: %w", f[fieldID], err)
	}
	for _, name := range names {
		if n := q.nodes[name]; n != nil {
			n.jobs++
			n.exclusive = n.exclusive || f[fieldSharing] == q.requestReader.exclusiveWord
		}
	}
	if f[fieldElements] != "" {
		q.started[strings.Clone(f[fieldArray])]++
	}
	return nil
}

// addPending copies what it keeps, so that the record itself can be freed.
func (q *queue) addPending(f *[jobFields]string, requestText string) {
	id := strings.Clone(f[fieldID])
	p := pending{request: q.requestReader.request(requestText), id: id, name: id, count: 1, exclusive: f[fieldSharing] == q.requestReader.exclusiveWord}
	p.label, p.seconds = q.labels.place(f[fieldUser], f[fieldReason]), int32(seconds(f[fieldTimeLimit]))
	submitted, timeErr := strconv.ParseInt(f[fieldSubmitted], 10, 64)
	eligible, _ := strconv.ParseInt(f[fieldEligible], 10, 64) // a held job has none
	p.since = max(submitted, eligible)

	switch arrayErr := q.readElements(&p, f[fieldArray], f[fieldElements]); {
	case arrayErr != nil:
		p.blocked = unreadable(fmt.Errorf("ArrayTaskID: %w", arrayErr))
	case timeErr != nil:
		p.blocked = unreadable(fmt.Errorf("SubmitTime: %.40q is not a time", f[fieldSubmitted]))
	case f[fieldState] != "PENDING":
		p.blocked = fmt.Sprintf("its state is %.40s", f[fieldState])
	case f[fieldPriority] == "0":
		p.blocked = fmt.Sprintf("it is held (%.80s)", f[fieldReason])
	case f[fieldDependency] != "":
		p.blocked = fmt.Sprintf("it depends on %.80s", f[fieldDependency])
	case eligible > max(submitted, q.now.Unix()):
		p.blocked = "it may not start before " + time.Unix(eligible, 0).UTC().Format(time.RFC3339)
	case q.labels.all[p.label].kind == incurable:
		p.blocked = q.labels.all[p.label].obstacle
	default:
		p.blocked = p.Blocked
	}
	if p.blocked == "" {
		if eligible == 0 { // it has been released, and Slurm has not looked at it since
			p.since = max(submitted, q.now.Unix())
		}
		q.needsLicences = q.needsLicences || p.licences != nil
		// squeue drops an array's throttle when it merges requeued elements into it.
		q.needsDetails = q.needsDetails || p.spread != nil || (p.count > 1 && q.throttles[p.array] == 0)
	}
	q.pending = append(q.pending, p)
}

func unreadable(err error) string { return "the job cannot be read: " + err.Error() }

func (q *queue) readElements(p *pending, array, elements string) error {
	if elements == "" {
		return nil
	}
	n, throttle, err := countElements(elements)
	if err != nil {
		return err
	}
	p.array, p.count = strings.Clone(array), int32(min(n, math.MaxInt32))
	if throttle > 0 {
		q.throttles[p.array] = throttle
	}
	// The record of the elements that have never started has the array's own ID.
	if p.id != array {
		p.name = array + "_" + elements
	}
	return nil
}

// readDetails takes from scontrol what squeue cannot say: whether -N1 was given, and
// a merged array's throttle. It only updates jobs that squeue listed, because text
// in a job's name or comment can look like any field.
func (q *queue) readDetails(r io.Reader) error {
	wanted := map[string]*pending{}
	for i := range q.pending {
		if p := &q.pending[i]; p.spread != nil || p.count > 1 {
			wanted[p.id] = p
		}
	}
	err := entries(r, "JobId", func(e entry) error {
		id := e.text("JobId")
		p := wanted[id]
		if p == nil {
			return nil
		}
		delete(wanted, id)
		q.oneNode[p.id] = e.text("NumNodes") == "1-1"
		if throttle, _ := e.number("ArrayTaskThrottle"); throttle > 0 {
			q.throttles[p.array] = throttle
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, p := range wanted {
		p.blocked = cmp.Or(p.blocked, "it left the queue while that was being read")
	}
	return nil
}

// believe blocks the jobs that have some reasons, when we cannot check those ourselves.
func (q *queue) believe(reasons ...string) {
	for i := range q.pending {
		p := &q.pending[i]
		if l := &q.labels.all[p.label]; p.blocked == "" && slices.Contains(reasons, l.reason) {
			p.blocked = l.obstacle
		}
	}
}

// demand gives the pending jobs, most urgent first, each with as many elements
// as its array's throttle and the licences left by those before it allow. With
// free nil, licences are not counted.
func (q *queue) demand(free licences) (jobs scheduler.Jobs) {
	byTier := func(a, b pending) int { return cmp.Compare(b.tier, a.tier) }
	if !slices.IsSortedFunc(q.pending, byTier) {
		slices.SortStableFunc(q.pending, byTier)
	}
	r := rationing{queue: q, free: free, byArray: ration.Limits[string]{}, byLicence: ration.Limits[string]{}}
	var claims ration.Claims
	jobs.Grow(len(q.pending))
	for i := range q.pending {
		p := &q.pending[i]
		job := p.Job
		if p.spread != nil && !q.oneNode[p.id] {
			job = *p.spread
		}
		job.ID, job.Count, job.Blocked = p.name, int(p.count), p.blocked
		l := &q.labels.all[p.label]
		job.User, job.Reason, job.Unexplained = l.user, l.reason, l.kind == unknown && p.blocked == ""
		job.TimeLimitSeconds = int(p.seconds)
		if job.OtherQueues != "" {
			job.OtherQueues = q.requestReader.allowing(job.OtherQueues, job.TimeLimitSeconds)
		}
		job.Exclusive = job.Exclusive || p.exclusive
		if p.since > 0 {
			job.PendingSince = time.Unix(p.since, 0)
		}
		// A job that no host is bought for must not use up what others could start with.
		if job.Blocked == "" && p.borrows {
			claims = r.claims(claims[:0], p)
			if granted, reason := claims.Grant(job.Count); granted == 0 {
				job.Blocked = reason
			} else {
				job.Count = granted
			}
		}
		jobs.Add(job)
	}
	return jobs
}

// rationing applies the arrays' throttles and the licences to the pending jobs.
type rationing struct {
	*queue
	free               licences
	byArray, byLicence ration.Limits[string]
}

const throttled = "its array has as many elements running, or about to, as its throttle allows"

// claims appends what one element of a job takes.
func (r *rationing) claims(claims ration.Claims, p *pending) ration.Claims {
	if most := r.throttles[p.array]; most > 0 {
		limit := r.byArray.Get(p.array, func() ration.Limit {
			return ration.Limit{Left: float64(most - r.started[p.array]), Reason: throttled}
		})
		claims = append(claims, ration.Claim{Limit: limit, Amount: 1})
	}
	if r.free == nil {
		return claims
	}
	for _, l := range p.licences {
		limit := r.byLicence.Get(l.name, func() ration.Limit { return ration.Limit{Left: float64(r.free[l.name])} })
		claims = append(claims, ration.Claim{Limit: limit, Amount: float64(l.count), Reason: l.lacking})
	}
	return claims
}
