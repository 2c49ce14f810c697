package lsf

import (
	"bufio"
	"context"
	"regexp"
	"strings"
)

// limits stop jobs from starting however many hosts there are. We read them
// ourselves, because LSF gives one as a pending reason only once it has been
// reached, and by then too many hosts have been bought.
type limits struct {
	// pools is what is free of each shared resource, by its name in lower case.
	pools  map[string]float64
	queues map[string]queueRow
	// users has each user's MAX_JOBS in slots, or -1; "default" stands for the rest.
	users map[string]int
	// throttles are the arrays' limits on running elements, by job ID.
	throttles map[string]int
}

// queueRow is a line of bqueues, in slots. A limit that is not set is -1.
type queueRow struct {
	inactive             bool
	limit, perUser, jobs int
}

// limits reads the limits, if any pending job could borrow. Pools are read after the
// jobs, so that a licence taken by a job that starts in between is not counted as
// free.
func (c *cluster) limits(ctx context.Context, jobs *jobSummary) (l limits, err error) {
	if !jobs.wanted {
		return l, nil
	}
	if err = c.list(ctx, noResources, into(&l.pools, readPools), "bhosts", "-s"); err != nil {
		return l, err
	}
	if l.queues, err = c.queues(ctx); err != nil {
		return l, err
	}
	err = c.list(ctx, nil, into(&l.users, readUsers), "busers", "-w", "all")
	if err != nil || !jobs.arrays {
		return l, err
	}
	err = c.list(ctx, noJobs, into(&l.throttles, readThrottles), "bjobs", "-u", "all", "-A", "-w")
	return l, err
}

func (c *cluster) queues(ctx context.Context) (queues map[string]queueRow, err error) {
	err = c.list(ctx, nil, into(&queues, readQueues), "bqueues", "-w")
	return queues, err
}

func readQueues(r *bufio.Reader) (map[string]queueRow, error) {
	queues := map[string]queueRow{}
	return queues, readTable(r, []string{"QUEUE_NAME", "STATUS", "MAX", "JL/U", "NJOBS"}, func(v []string) error {
		queues[v[0]] = queueRow{inactive: strings.Contains(v[1], "Inact"), limit: limit(v[2]), perUser: limit(v[3]), jobs: limit(v[4])}
		return nil
	})
}

func readUsers(r *bufio.Reader) (map[string]int, error) {
	users := map[string]int{}
	return users, readTable(r, []string{"USER/GROUP", "MAX"}, func(v []string) error {
		users[v[0]] = limit(v[1])
		return nil
	})
}

func limit(text string) int {
	if n, ok := count(text); ok {
		return n
	}
	return -1
}

// throttle matches a line of bjobs -A such as "17  sim[1-100]%10  alice ...".
// The name may hold spaces, and the owner may follow it with none between.
var throttle = regexp.MustCompile(`^(\d+)\s.*\]%(\d+)`)

func readThrottles(r *bufio.Reader) (map[string]int, error) {
	throttles, headed := map[string]int{}, false
	return throttles, eachLine(r, func(line string) error {
		headed = headed || strings.Contains(line, "ARRAY_SPEC")
		if !headed {
			return unexpectedError{line}
		}
		if m := throttle.FindStringSubmatch(line); m != nil {
			throttles[m[1]] = limit(m[2])
		}
		return nil
	})
}

// slotLimit is the most slots that a consumer may hold, or -1.
func (l *limits) slotLimit(who consumer) int {
	q, listed := l.queues[who.queue]
	switch {
	case who.queue == "":
		for _, name := range []string{who.user, "default"} {
			if n, ok := l.users[name]; ok {
				return n
			}
		}
		return -1
	case !listed:
		return -1
	case who.user == "":
		return q.limit
	}
	return q.perUser
}
