package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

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
	// Since is the start of its streak, and Pool its scope. Both are zero for an
	// error whose repeats are not counted.
	Since time.Time      `json:"since,omitzero"`
	Pool  templates.Pool `json:"pool,omitzero"`
}

// Key is unique among errors, and sorts as they happened.
func (e *Error) Key() string { return fmt.Sprintf("%020d", e.Seq) }

type errorLog struct {
	entries []*Error
	// streaks has the newest entry of each error that keeps happening.
	streaks map[errorKey]*Error
	// shown is what the last view had, until an error or the limit changes.
	shown []mqtt.Error
}

// errorKey is what makes two errors the same one. A cloud's messages are left
// out, as they carry request IDs and times.
type errorKey struct {
	provider, templateID, instanceID, code string
	class                                  providers.Class
	pool                                   templates.Pool
	// gist tells apart the failures of observations, which have one code.
	gist string
}

func keyOf(provider, templateID string, e *providers.Error) errorKey {
	key := errorKey{provider, templateID, e.InstanceID, e.Code, e.Class, e.Pool, ""}
	if e.Code == codeUnobserved {
		key.gist = strings.Join(strings.FieldsFunc(e.Message[:min(len(e.Message), longestMessage/4)], unicode.IsDigit), "")
	}
	return key
}

const codeUnobserved = "ObservationFailed"

func newErrorLog(stored []Error) errorLog {
	log := errorLog{streaks: map[errorKey]*Error{}}
	for _, e := range stored {
		log.entries = append(log.entries, &e)
	}
	slices.SortFunc(log.entries, func(a, b *Error) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, e := range log.entries {
		if !e.Since.IsZero() {
			cause := providers.Error{Class: e.Class, Code: e.Code, Message: e.Message, Pool: e.Pool, InstanceID: e.InstanceID}
			log.streaks[keyOf(e.Provider, e.TemplateID, &cause)] = e
		}
	}
	return log
}

// Report records an error that no call of the fleet met: a provider's or, with
// no provider, the daemon's own.
func (f *Fleet) Report(provider string, e *providers.Error) {
	if provider == "" {
		f.record(SourceDaemon, "", e, time.Time{})
	} else {
		f.report(provider, "", e, time.Time{})
	}
}

// report records an error, or counts it if it has just been recorded. One that
// goes on is recorded anew each time that its streak has doubled in length.
func (f *Fleet) report(provider, templateID string, e *providers.Error, retryAt time.Time) {
	if e.Paced {
		return
	}
	log := &f.errors
	key := keyOf(provider, templateID, e)
	silence := 2 * max(f.delay(), 5*time.Minute)
	over := func(_ errorKey, last *Error) bool {
		return f.now.Sub(last.LastTime) > silence || last.Seq < log.entries[0].Seq
	}
	since := f.now
	if last := log.streaks[key]; last != nil && !over(key, last) {
		since = last.Since
		if f.now.Sub(last.Time) < min(max(last.Time.Sub(since), time.Minute), 24*time.Hour) {
			last.Count++
			last.LastTime, last.RetryAt = f.now, orNil(retryAt)
			if !slices.Contains(f.journal.errors, last) {
				f.journal.errors = append(f.journal.errors, last)
			}
			return
		}
	} else if len(log.streaks) > 2*keptErrors {
		maps.DeleteFunc(log.streaks, over)
	}
	entry := f.record(provider, templateID, e, retryAt)
	entry.Since, entry.Pool, log.streaks[key] = since, e.Pool, entry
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
		if e.Seq > f.control.Delivered {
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
