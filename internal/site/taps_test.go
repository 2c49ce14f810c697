package site_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/internal/sim/queue"
	"github.com/ebroker-project/ebroker/internal/store"
)

// observe stands for an observation where a verb is wanted.
const observe scheduler.Verb = "observe"

// tappedScheduler lets a story step in between the daemon and the queue.
type tappedScheduler struct {
	*queue.Queue
	// disguise, if set, has each host join as other than the daemon expects.
	disguise func(*scheduler.Target)

	mu      sync.Mutex
	taps    map[scheduler.Verb]tap
	acted   map[scheduler.Verb]int
	distort func(*scheduler.Observation)
}

// tap is called in place of an action or an observation, which do carries out.
type tap func(ctx context.Context, do func() error) error

func failing(err error) tap {
	return func(context.Context, func() error) error { return err }
}

func hanging(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

// tap puts a tap on a verb or, with nil, takes it off.
func (s *tappedScheduler) tap(verb scheduler.Verb, t tap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taps[verb] = t
}

// tapOnce is tap, for the next call alone.
func (s *tappedScheduler) tapOnce(verb scheduler.Verb, t tap) {
	s.tap(verb, func(ctx context.Context, do func() error) error {
		s.tap(verb, nil)
		return t(ctx, do)
	})
}

// distortWith has a function change each observation from now on.
func (s *tappedScheduler) distortWith(distort func(*scheduler.Observation)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.distort = distort
}

// count is how many hosts a verb has been done to, or how many observations there have been.
func (s *tappedScheduler) count(verb scheduler.Verb) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.acted[verb]
}

func (s *tappedScheduler) through(ctx context.Context, verb scheduler.Verb, n int, do func() error) error {
	s.mu.Lock()
	t := s.taps[verb]
	s.mu.Unlock()
	counted := func() error {
		s.mu.Lock()
		s.acted[verb] += n
		s.mu.Unlock()
		return do()
	}
	if t == nil {
		return counted()
	}
	return t(ctx, counted)
}

func (s *tappedScheduler) Observe(ctx context.Context) (o *scheduler.Observation, err error) {
	err = s.through(ctx, observe, 1, func() (err error) {
		o, err = s.Queue.Observe(ctx)
		return err
	})
	s.mu.Lock()
	distort := s.distort
	s.mu.Unlock()
	if distort != nil && err == nil {
		o = &scheduler.Observation{Jobs: o.Jobs, Hosts: slices.Clone(o.Hosts)}
		distort(o)
	}
	return o, err
}

func (s *tappedScheduler) Act(ctx context.Context, verb scheduler.Verb, hosts []scheduler.Target) error {
	if verb == scheduler.Admit && s.disguise != nil {
		hosts = slices.Clone(hosts)
		for i := range hosts {
			s.disguise(&hosts[i])
		}
	}
	return s.through(ctx, verb, len(hosts), func() error { return s.Queue.Act(ctx, verb, hosts) })
}

// disk is a store's back end that can run out of room.
type disk struct {
	store.Memory
	// full has each write fail. With torn, the first half of it is kept all the same.
	full, torn      atomic.Bool
	writes, entries atomic.Int32
	// delay is the time.Duration that each write takes.
	delay atomic.Int64
}

func (d *disk) Write(ctx context.Context, entries []store.Entry) error {
	time.Sleep(time.Duration(d.delay.Load()))
	d.writes.Add(1)
	d.entries.Add(int32(len(entries)))
	if !d.full.Load() {
		return d.Memory.Write(ctx, entries)
	}
	if d.torn.Load() {
		_ = d.Memory.Write(ctx, entries[:(len(entries)+1)/2]) // memory never fails
	}
	return syscall.ENOSPC
}

// forgetRecords leaves the store nothing but its owner ID.
func (w *world) forgetRecords() {
	w.stop()
	owner := w.openStore().Owner()
	w.disk = &disk{}
	_, err := store.Open(w.Context(), w.disk, owner)
	w.must(err)
}
