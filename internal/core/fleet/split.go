package fleet

import (
	"slices"
	"time"
)

const (
	// evenSplits is how many calls in a row may fail before each is half the
	// size of the last. One bad host among sound ones never fails more.
	evenSplits = 3
	// samples is how many hosts must fail alone, with no call working in
	// between, for the fault to be taken to lie with no host.
	samples = 8
	// quickCalls is how many calls in a row may fail before the next must wait.
	quickCalls = 16
	// streakLapses is how long after its last failure a streak is forgotten.
	streakLapses = 10 * time.Minute
	// lastRank has the hosts that keep failing.
	lastRank = triesBeforeEviction
)

// retry is a host's progress with a call that is repeated until it works.
type retry struct {
	// failures counts those that were its own, or everyone's.
	failures int
	at       time.Time
	// limit is the most hosts that its next call may have, or 0 for any number.
	limit int
}

func (r *retry) rank() int { return min(r.failures, lastRank) }

// untried says that it has been in no call that failed.
func (r *retry) untried() bool { return r.failures == 0 && r.limit == 0 }

// before orders hosts by their own failures, and then by how often their batch has been split.
func (r *retry) before(other *retry) bool {
	if r.rank() != other.rank() {
		return r.rank() < other.rank()
	}
	return other.limit != 0 && (r.limit == 0 || r.limit > other.limit)
}

// splitter makes the batches of one kind of call, so that a bad host keeps no
// other from getting through.
//
// A batch that fails whole is halved, and that counts against none of its hosts.
// Hosts share a call only if they have one rank, which is their number of
// failures. While calls keep failing they shrink to single hosts, taken from all
// over the rank. If those fail too, the rest are tried as one, and all are blamed.
type splitter struct {
	ranks [lastRank + 1]rankState
	// draws counts the hosts that have been picked as samples.
	draws uint32
}

type rankState struct {
	streak
	// calling says that a call is under way. One of untried hosts does not count.
	calling bool
}

// streak is the calls of one rank that have failed whole, in a row.
type streak struct {
	calls int
	// alone counts those that were samples, and size is half of the smallest.
	// Both begin again once the whole rank has been tried.
	alone, size int
	// next is when the rank's next call is due.
	next time.Time
}

// batch is what a splitter needs to know of a call when it is answered.
type batch struct {
	rank, size int
	began      time.Time
	// untried says that its hosts are. sample says that its one host stands for
	// others, and wholeRank that a failure is everyone's.
	untried, sample, wholeRank bool
}

// standsForOthers says that its failure may be no fault of its hosts.
func (b batch) standsForOthers() bool { return b.sample || b.wholeRank }

// dueAt is when a host may next be in a call. It is not ok while that depends on a call under way.
func (s *splitter) dueAt(r *retry) (at time.Time, ok bool) {
	rank := &s.ranks[r.rank()]
	switch {
	case r.untried():
		return r.at, true
	case rank.next.After(r.at):
		return rank.next, !rank.calling
	}
	return r.at, !rank.calling
}

// pick chooses the hosts of the next call, from some that are due. down says
// that the scheduler or cloud cannot be read, so that splitting would show nothing.
func (s *splitter) pick(due []*host, retryOf func(*host) *retry, down bool, now time.Time) ([]*host, batch) {
	first := retryOf(due[0])
	for _, h := range due {
		if r := retryOf(h); r.before(first) {
			first = r
		}
	}
	b := batch{rank: first.rank(), began: now, untried: first.untried()}
	rank := &s.ranks[b.rank]
	if now.Sub(rank.next) > streakLapses {
		rank.streak = streak{}
	}
	where := func(match func(*retry) bool) []*host {
		return slices.DeleteFunc(slices.Clone(due), func(h *host) bool { return retryOf(h).rank() != b.rank || !match(retryOf(h)) })
	}
	// A host that is to be tried alone neither stands for others nor shares their
	// blame, until it keeps failing and blame makes no difference.
	grouped := func(r *retry) bool { return r.limit != 1 || b.rank == lastRank }

	var hosts []*host
	switch {
	case down:
		hosts = where(func(*retry) bool { return true })
		b.wholeRank = true
	case b.untried:
		hosts = where((*retry).untried)
	case grouped(first) && rank.alone >= samples:
		hosts = where(grouped)
		b.wholeRank = true
	case grouped(first) && rank.calls > evenSplits && rank.size == 1:
		hosts = []*host{s.draw(where(grouped))}
		b.sample = true
	default:
		hosts = where(func(r *retry) bool { return r.limit == first.limit })
		hosts = atMost(hosts, first.limit)
		if rank.calls > evenSplits {
			hosts = atMost(hosts, rank.size)
		}
	}
	b.size = len(hosts)
	return hosts, b
}

// atMost takes a limit of 0 for none.
func atMost(hosts []*host, limit int) []*host {
	if limit == 0 {
		return hosts
	}
	return hosts[:min(limit, len(hosts))]
}

// draw picks one host, far from those picked last, since bad hosts are often neighbours.
func (s *splitter) draw(hosts []*host) *host {
	const goldenRatio = 2654435769 // of 1<<32
	s.draws++
	return hosts[uint64(s.draws*goldenRatio)*uint64(len(hosts))>>32]
}

// begin notes that a call is made. One of answered, worked and failed must follow.
func (s *splitter) begin(b batch) {
	if !b.untried {
		s.ranks[b.rank].calling = true
	}
}

// answered ends a call that shows nothing about the others, such as one that was throttled.
func (s *splitter) answered(b batch) {
	if !b.untried {
		s.ranks[b.rank].calling = false
	}
}

// worked ends a call that worked for some host. That is no reason to hurry the
// hosts that keep failing, unless it was one of them.
func (s *splitter) worked(b batch) {
	s.answered(b)
	for i := range s.ranks {
		if i < lastRank || i == b.rank {
			s.ranks[i].streak = streak{}
		}
	}
}

// failed ends a call that failed whole. It gives its hosts' new limit, and
// whether the failure counts against them.
func (s *splitter) failed(b batch, now time.Time) (limit int, blamed bool) {
	s.answered(b)
	rank, half := &s.ranks[b.rank], (b.size+1)/2
	// Hosts that are blamed leave the rank, so they need not slow those that stay or come.
	switch {
	case b.rank == lastRank:
	case b.wholeRank:
		rank.streak = streak{}
		return 0, true
	case b.size == 1 && !b.sample:
		return 1, true
	}
	rank.calls++
	if !rank.next.After(now) { // or untried hosts could put the others off for ever
		rank.next = now
		if rank.calls > quickCalls {
			rank.next = now.Add(backoff(rank.calls-quickCalls, 500*time.Millisecond, time.Minute))
		}
	}
	if b.wholeRank {
		rank.alone, rank.size = 0, 0
		return 0, true
	}
	if b.sample {
		rank.alone++
	}
	if rank.size == 0 || half < rank.size {
		rank.size = half
	}
	return half, b.size == 1
}
