package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/mqtt"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// The classes of what no provider reports.
const (
	ClassScheduler providers.Class = "scheduler" // an observation or an action failed
	ClassLink      providers.Class = "link"      // many hosts became unreachable together
	ClassStray     providers.Class = "stray"     // instances of our cluster have another owner
	ClassConfig    providers.Class = "config"    // a reload was refused
	ClassStore     providers.Class = "store"     // a commit failed
	ClassBudget    providers.Class = "budget"    // a budget is nearly, or all, spent
	ClassHook      providers.Class = "hook"      // one of the site's scripts failed
	// These two are classes of hold alone.
	ClassAdmin  providers.Class = "admin"  // an administrator's
	ClassOffers providers.Class = "offers" // the availability query's; it holds no launch
)

// The names under which errors that are no provider's are filed.
const (
	SourceScheduler = "scheduler"
	SourceDaemon    = "ebrokerd"
)

const (
	// keptErrors is how many of the newest errors are stored.
	keptErrors = 10_000
	// longestMessage bounds what a cloud or a script can put in one error.
	longestMessage = 4096
)

// Error is a stored error.
type Error struct {
	Seq uint64 `json:"seq"`
	mqtt.Error
	// LastTime is when it last happened.
	LastTime time.Time `json:"lastTime"`
}

// Key is unique among errors, and sorts as they happened.
func (e *Error) Key() string { return fmt.Sprintf("%020d", e.Seq) }

type errorLog struct {
	entries []*Error
	streaks map[errorKey]*streak
	// shown is what the last view had, until an error or the limit changes.
	shown []mqtt.Error
}

// errorKey is what makes two errors the same one. Messages are left out, as
// they carry request IDs and times.
type errorKey struct {
	provider, templateID, instanceID, code string
	class                                  providers.Class
	pool                                   templates.Pool
}

// streak is an error that keeps happening.
type streak struct {
	since time.Time
	entry *Error
}

func newErrorLog(stored []Error) errorLog {
	log := errorLog{streaks: map[errorKey]*streak{}}
	for _, e := range stored {
		log.entries = append(log.entries, &e)
	}
	slices.SortFunc(log.entries, func(a, b *Error) int { return cmp.Compare(a.Seq, b.Seq) })
	return log
}

// Report records an error of the daemon's own.
func (f *Fleet) Report(e *providers.Error) { f.record(SourceDaemon, "", e, time.Time{}) }

// report records an error, or counts it if it has just been recorded. One that
// goes on is recorded anew each time that its streak has doubled in length.
func (f *Fleet) report(provider, templateID string, e *providers.Error, retryAt time.Time) {
	if e.Paced {
		return
	}
	log := &f.errors
	key := errorKey{provider, templateID, e.InstanceID, e.Code, e.Class, e.Pool}
	silence := 2 * max(f.delay(), 5*time.Minute)
	over := func(_ errorKey, s *streak) bool {
		return f.now.Sub(s.entry.LastTime) > silence || s.entry.Seq < log.entries[0].Seq
	}
	s := log.streaks[key]
	if s == nil || over(key, s) {
		if len(log.streaks) > 2*keptErrors {
			maps.DeleteFunc(log.streaks, over)
		}
		s = &streak{since: f.now}
		log.streaks[key] = s
	} else if quiet := min(max(s.entry.Time.Sub(s.since), time.Minute), 24*time.Hour); f.now.Sub(s.entry.Time) < quiet {
		s.entry.Count++
		s.entry.LastTime, s.entry.RetryAt = f.now, orNil(retryAt)
		if !slices.Contains(f.journal.errors, s.entry) {
			f.journal.errors = append(f.journal.errors, s.entry)
		}
		return
	}
	s.entry = f.record(provider, templateID, e, retryAt)
}

func (f *Fleet) record(provider, templateID string, e *providers.Error, retryAt time.Time) *Error {
	log := &f.errors
	seq := f.control.Delivered + 1
	if n := len(log.entries); n > 0 {
		seq = max(seq, log.entries[n-1].Seq+1)
	}
	message := e.Message
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "…"
	}
	entry := &Error{Seq: seq, LastTime: f.now, Error: mqtt.Error{
		// The time keeps IDs apart when a lost store starts counting again.
		ID:   fmt.Sprintf("%d-%d", f.now.Unix(), seq),
		Time: f.now.UTC(), Cluster: f.cfg.Cluster,
		Provider: provider, TemplateID: templateID, InstanceID: e.InstanceID,
		Class: e.Class, Code: e.Code, Message: message, RetryAt: orNil(retryAt), Count: 1,
	}}
	log.entries = append(log.entries, entry)
	f.journal.errors = append(f.journal.errors, entry)
	if len(log.entries) > keptErrors {
		f.journal.drop(ErrorKind, log.entries[0].Key())
		log.entries = log.entries[1:]
	}
	return entry
}

// reportHost records what happened to one host.
func (f *Fleet) reportHost(h *host, class providers.Class, code, message string) *Error {
	return f.record(h.Provider, h.TemplateID, &providers.Error{
		Class: class, Code: code, InstanceID: h.Instance.ID, Message: "host " + h.label() + " " + message,
	}, time.Time{})
}

// Undelivered are the errors of earlier steps that the MQTT broker has not
// taken yet, oldest first.
func (f *Fleet) Undelivered() (list []Error) {
	for _, e := range f.errors.entries {
		if e.Seq > f.control.Delivered && (e.Count > 1 || !slices.Contains(f.journal.errors, e)) {
			list = append(list, *e)
		}
	}
	return list
}

// Delivered records that the MQTT broker has taken the errors up to this one.
func (f *Fleet) Delivered(id string) {
	var at, seq uint64
	if _, err := fmt.Sscanf(id, "%d-%d", &at, &seq); err == nil && seq > f.control.Delivered {
		f.control.Delivered = seq
		f.journal.control = true
	}
}

func orNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
