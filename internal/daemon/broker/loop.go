package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/store"
	"github.com/ebroker-project/ebroker/providers"
)

// term is the broker's work from one load of the store until a commit fails.
// An answer must never reach any core but the one that asked, so the workers
// end with their term.
type term struct {
	*Broker
	store   *store.Store
	core    *core.Core
	answers chan core.Event
	workers sync.WaitGroup

	// choresOf is the setup whose chores are being done.
	choresOf     *setup
	endChores    context.CancelFunc
	hostsChanged chan struct{}
}

// request is an event whose sender waits until its effects are stored.
type request struct {
	event  core.Event
	stored chan<- error
}

func (b *Broker) serve(ctx context.Context, s *store.Store) error {
	records, err := s.Load(ctx)
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	} else if err != nil {
		return err
	}
	if err := b.setup.admit(records); err != nil {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	b.recall(records.Providers)
	b.watch.loaded(records)
	t := &term{
		Broker: b, store: s, answers: make(chan core.Event), endChores: func() {}, hostsChanged: make(chan struct{}, 1),
		core: core.New(fleet.Identity{Owner: s.Owner(), Seed: rand.Text()}, records),
	}
	t.core.DryRun = b.options.DryRun
	ctx, cancel := context.WithCancelCause(ctx)
	defer t.workers.Wait()
	defer cancel(nil)
	t.workers.Go(func() {
		select {
		case <-s.Deposed():
			cancel(store.ErrDeposed)
		case <-ctx.Done():
		}
	})

	for events, waiting := []core.Event{t.start}, []request(nil); ; events, waiting = t.gather(ctx) {
		err := context.Cause(ctx)
		if err == nil {
			err = t.step(ctx, events)
		}
		for _, r := range waiting {
			r.stored <- err
		}
		if err != nil {
			return err
		}
	}
}

// start is a term's first event.
func (t *term) start(f *fleet.Fleet) {
	t.configure(f)
	for _, e := range t.options.Errors {
		f.Report(e)
	}
	if e := t.outage.Load(); e != nil {
		f.Report(&providers.Error{Class: e.Class, Code: "StoreRecovered", Message: fmt.Sprintf(
			"the store works again; at %s, %s", e.Time.Format(time.RFC3339), e.Message)})
	}
	t.feed.resync = true
}

func (b *Broker) configure(f *fleet.Fleet) {
	f.Configure(b.setup.cfg, b.setup.opened())
	b.feed.configure(b.setup.cfg, f.Undelivered())
}

func (t *term) step(ctx context.Context, events []core.Event) error {
	changes, calls := t.core.Step(time.Now(), events...)
	err := t.store.Commit(ctx, changes)
	if changes.Empty() && !calls.Harmless() {
		err = t.store.Confirm(ctx)
	}
	if err != nil {
		return fmt.Errorf("the store cannot be written: %w", err)
	}
	v := &view{View: t.core.View(), plan: t.core.Plan(), store: t.store}
	t.watch.stepped(changes, v, t.feed.hosts)
	t.view.Store(v)
	t.standby.Store(false)
	t.beReady()
	t.dispatch(ctx, calls)
	t.startChores(ctx)
	if len(changes.Put.Hosts) > 0 {
		nudge(t.hostsChanged)
	}

	t.options.Errors = nil
	t.outage.Store(nil)
	t.feed.publish(changes, v.View)
	t.rehearsal.orders(v)
	return nil
}

// gather waits for something to happen, and then takes all that has.
func (t *term) gather(ctx context.Context) (events []core.Event, waiting []request) {
	var due <-chan time.Time
	if deadline := t.core.NextDeadline(); !deadline.IsZero() {
		due = time.After(time.Until(deadline))
	}
	take := func(r request) { events, waiting = append(events, r.event), append(waiting, r) }
	for woken := false; !woken; {
		woken = true
		select {
		case <-t.pings:
			woken = false
		case <-ctx.Done():
		case <-due:
		case <-t.feed.acknowledged:
			events = append(events, t.feed.delivered)
		case e := <-t.answers:
			events = append(events, e)
		case r := <-t.requests:
			take(r)
		}
	}
	for {
		select {
		case e := <-t.answers:
			events = append(events, e)
		case r := <-t.requests:
			take(r)
		default:
			return events, waiting
		}
	}
}

// ask has the loop take an event, and waits until its effects are stored.
func (b *Broker) ask(ctx context.Context, event core.Event) error {
	if b.standby.Load() {
		return b.standingBy(ctx)
	}
	if e := b.outage.Load(); e != nil {
		return errors.New(e.Message)
	}
	stored := make(chan error, 1)
	select {
	case b.requests <- request{event, stored}:
		return <-stored // the event may be writing to its sender's variables
	case <-ctx.Done():
		return ctx.Err()
	}
}
