package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

// strikesKind is format 1's count of failures in a row, which a hold now keeps itself.
const strikesKind = "strikes"

// holdsToFormat2 folds each count of strikes into the hold that it led to. One
// that has led to none becomes a suspicion, so that the next failure is a repeat.
func holdsToFormat2(ctx context.Context, b Backend) error {
	holds, err := readObjects(ctx, b, string(fleet.HoldKind))
	if err != nil {
		return err
	}
	strikes, err := readObjects(ctx, b, strikesKind)
	if err != nil {
		return err
	}
	now, _ := json.Marshal(time.Now().UTC()) // the present can be written
	for key, s := range strikes {
		class := "timeout"
		if strings.HasSuffix(key, "\x1f") {
			class = "auth" // it is of a provider
		}
		key += "\x1f\x1f\x1f\x1f" + class
		h := holds[key]
		if h == nil {
			h = object{"class": quote(class), "because": quote("its launches have failed"), "suspect": json.RawMessage("true"), "until": now}
			for _, field := range []string{"provider", "templateId", "version", "failures"} {
				s.move(field, h, field)
			}
			holds[key] = h
		}
		s.move("holds", h, "failures")
		s.move("heldAt", h, "since")
	}
	w := &writer{ctx: ctx, backend: b}
	for key, h := range holds {
		link := string(h["class"]) == `"link"`
		if h["since"] == nil && h["until"] != nil && !link {
			h["since"] = h["until"] // no host of before then may clear it
		}
		if link && h["until"] == nil {
			h["until"] = now // its first trial is due
		}
		w.addObject(string(fleet.HoldKind), key, h)
	}
	for key := range strikes {
		w.add(Entry{Kind: strikesKind, Key: key})
	}
	return w.flush()
}

// launchesToFormat2 drops what a launch kept for the counting of strikes.
func launchesToFormat2(ctx context.Context, b Backend) error {
	launches, err := readObjects(ctx, b, string(fleet.LaunchKind))
	if err != nil {
		return err
	}
	w := &writer{ctx: ctx, backend: b}
	for key, l := range launches {
		delete(l, "judged")
		delete(l, "cutShort")
		w.addObject(string(fleet.LaunchKind), key, l)
	}
	return w.flush()
}

// readObjects leaves out the records that cannot be read, which a load will set aside.
func readObjects(ctx context.Context, b Backend, kind string) (map[string]object, error) {
	all := map[string]object{}
	return all, b.Scan(ctx, kind, "", func(key string, value []byte) error {
		var o object
		if json.Unmarshal(value, &o) == nil && o != nil {
			all[key] = o
		}
		return nil
	})
}

func (w *writer) addObject(kind, key string, o object) {
	value, _ := json.Marshal(o) // its values have just been read as JSON
	w.add(Entry{kind, key, value})
}

func quote(s string) json.RawMessage { return json.RawMessage(`"` + s + `"`) }
