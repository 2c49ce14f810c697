package sim

import (
	"cmp"
	"fmt"
	"slices"
)

// Machines is the truth: the machines that match, visible or not, in order of
// launch. It includes those that have been Gone for less than [GoneFor]. Here
// as elsewhere, a nil match takes all, and a match must not use the Cloud.
func (c *Cloud) Machines(match func(*Machine) bool) []Machine {
	c.lock()
	defer c.unlock()
	return copies(c.sorted(bySerial, func(m *Machine) bool { return match == nil || match(m) }))
}

// Live is the truth about the machines that are not Gone.
func (c *Cloud) Live() []Machine {
	return c.Machines(func(m *Machine) bool { return m.State != Gone })
}

// Created counts the machines ever made.
func (c *Cloud) Created() int {
	c.lock()
	defer c.unlock()
	return c.created
}

// Machine is the truth about one machine.
func (c *Cloud) Machine(id string) (found Machine, ok bool) {
	ok = c.with(id, func(m *machine) { found = m.Machine })
	return found, ok
}

// Named is the truth about the machine that holds a name, and is not Gone.
func (c *Cloud) Named(name string) (Machine, bool) {
	c.lock()
	defer c.unlock()
	if m, ok := c.named[name]; ok {
		return m.Machine, true
	}
	return Machine{}, false
}

// Find is [Cloud.Machine] as the API tells it: a young machine is denied.
func (c *Cloud) Find(id string) (Machine, bool) {
	c.lock()
	defer c.unlock()
	return c.admitted(c.machines[id])
}

// FindNamed is [Cloud.Named] as the API tells it.
func (c *Cloud) FindNamed(name string) (Machine, bool) {
	c.lock()
	defer c.unlock()
	return c.admitted(c.named[name])
}

func (c *Cloud) admitted(m *machine) (Machine, bool) {
	if m == nil || m.VisibleAt.After(c.now) {
		return Machine{}, false
	}
	return m.Machine, true
}

// Page is one page of the visible machines that match, Gone ones included.
// token is empty for the first page, and next is empty after the last. size is
// the most that the front end allows, or 0 for any number. A machine that
// matches throughout a listing is on exactly one of its pages.
func (c *Cloud) Page(match func(*Machine) bool, token string, size int) (page []Machine, next string, err error) {
	at, err := parseCursor(token)
	if err != nil {
		return nil, "", err
	}
	c.lock()
	defer c.unlock()
	if c.knobs.EmptyPages && at.page%2 == 1 {
		return nil, cursor{at.page + 1, at.after}.String(), nil
	}
	if limit := c.knobs.PageSize; limit > 0 && (size <= 0 || limit < size) {
		size = limit
	}
	key := bySerial
	if c.knobs.Shuffle {
		key = shuffled
	}
	rest := c.sorted(key, func(m *Machine) bool {
		return key(m) > at.after && !m.VisibleAt.After(c.now) && (match == nil || match(m))
	})
	if size <= 0 || len(rest) <= size {
		return copies(rest), "", nil
	}
	return copies(rest[:size]), cursor{at.page + 1, key(rest[size-1])}.String(), nil
}

// PageNumber says which page, from 1, a token of [Cloud.Page] asks for. It is
// 0 for any other text.
func PageNumber(token string) int {
	at, err := parseCursor(token)
	if err != nil {
		return 0
	}
	return at.page
}

type cursor struct {
	page  int
	after uint64
}

const cursorFormat = "page-%d-%x"

func (c cursor) String() string { return fmt.Sprintf(cursorFormat, c.page, c.after) }

func parseCursor(token string) (cursor, error) {
	at := cursor{page: 1}
	if token == "" {
		return at, nil
	}
	if _, err := fmt.Sscanf(token, cursorFormat, &at.page, &at.after); err != nil || at.page < 1 || at.String() != token {
		return cursor{}, fmt.Errorf("%q is not a page token", token)
	}
	return at, nil
}

func bySerial(m *Machine) uint64 { return uint64(m.Serial) }

// shuffled multiplies by an odd number, which gives no two serials one key.
func shuffled(m *Machine) uint64 { return bySerial(m) * 0x9e3779b97f4a7c15 }

func (c *Cloud) sorted(key func(*Machine) uint64, match func(*Machine) bool) []*Machine {
	var found []*Machine
	for _, m := range c.machines {
		if match(&m.Machine) {
			found = append(found, &m.Machine)
		}
	}
	slices.SortFunc(found, func(a, b *Machine) int { return cmp.Compare(key(a), key(b)) })
	return found
}

func copies(machines []*Machine) []Machine {
	out := make([]Machine, len(machines))
	for i, m := range machines {
		out[i] = *m
	}
	return out
}
