package store

import (
	"context"
	"encoding/json"

	"github.com/ebroker-project/ebroker/internal/core/fleet"
)

func toFormat2(ctx context.Context, b Backend) error {
	for _, step := range []migration{hostsToFormat2, holdsToFormat2, launchesToFormat2} {
		if err := step(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// hostsToFormat2 turns the flags of format 1's hosts into the states that replaced them.
func hostsToFormat2(ctx context.Context, b Backend) error {
	var converted []Entry
	err := b.Scan(ctx, string(fleet.HostKind), "", func(key string, value []byte) error {
		if value, err := hostToFormat2(value); err == nil { // else the load will set it aside
			converted = append(converted, Entry{string(fleet.HostKind), key, value})
		}
		return nil
	})
	if err != nil {
		return err
	}
	w := &writer{ctx: ctx, backend: b}
	for _, e := range converted {
		w.add(e)
	}
	return w.flush()
}

// object is a JSON object whose values are left as they are.
type object map[string]json.RawMessage

// hostToFormat2 works on the JSON, so that it does not depend on what a host's record is now.
func hostToFormat2(value []byte) ([]byte, error) {
	var h object
	if err := json.Unmarshal(value, &h); err != nil {
		return nil, err
	}
	closure := "closing"
	if state := string(h["state"]); state == `"booting"` || state == `"allocated"` {
		closure = "reopening"
	}
	before := "passed"
	if h["returnAt"] != nil {
		before = "failed"
	}
	membership, eviction, hooks, usage := object{}, object{}, object{}, object{}
	h.flagToState("closure", h, "closure", closure)
	h.flagToState("terminated", h, "termination", "accepted")
	h.flagToState("autopsy", h, "termination", "console-due")
	h.flagToState("admitted", membership, "stage", "admitted")
	h.flagToState("removed", membership, "stage", "removed")
	h.flagToState("prepared", hooks, "before", before)
	h.flagToState("released", hooks, "after", "passed")
	h.move("seen", h, "listed")
	h.move("joinedAt", membership, "joinedAt")
	h.move("evictAt", eviction, "at")
	h.move("requeued", eviction, "requeued")
	h.move("returnAt", hooks, "returnAt")
	h.move("bookedTo", usage, "bookedTo")
	h.move("busy", usage, "busy")
	h.move("busySince", usage, "busySince")
	for key, part := range map[string]object{"membership": membership, "eviction": eviction, "hooks": hooks, "usage": usage} {
		if len(part) > 0 {
			h[key], _ = json.Marshal(part) // its values have just been read as JSON
		}
	}
	return json.Marshal(h)
}

func (o object) flagToState(flag string, to object, key, state string) {
	if string(o[flag]) == "true" {
		delete(o, flag)
		to[key] = quote(state)
	}
}

func (o object) move(from string, to object, key string) {
	if value, ok := o[from]; ok {
		delete(o, from)
		to[key] = value
	}
}
