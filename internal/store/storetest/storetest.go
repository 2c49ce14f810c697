// Package storetest is the suite that every back end of a store must pass.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/store"
)

// Place makes an empty place for a store, and returns the way to open it. The
// suite closes each back end before it opens the next.
type Place func(t *testing.T) (open func() store.Backend)

// Run holds a kind of back end to the contract of [store.Backend], and a
// [store.Store] on it to its own.
func Run(t *testing.T, place Place) {
	for name, test := range map[string]func(*subject){
		"a scan is in order of key, from a key on": scansInOrder,
		"kinds are kept apart":                     keepsKindsApart,
		"entries are applied in order":             writesInOrder,
		"any key and value is kept as it is":       keepsBytes,
		"a large write outlasts a restart":         keepsMuch,
		"a visitor's error ends its visit":         stopsVisiting,
		"a dump shows one moment":                  dumpsOneMoment,

		"every kind of record comes back":     keepsRecords,
		"the first owner stays":               keepsItsOwner,
		"a newer format is left alone":        refusesNewer,
		"a damaged record is set aside":       setsDamageAside,
		"a damaged format or owner is mended": mendsItsOwnRecords,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{T: t, open: place(t)}
			s.backend = s.open()
			defer func() { s.must(s.backend.Close()) }()
			test(s)
		})
	}
}

type subject struct {
	*testing.T
	open    func() store.Backend
	backend store.Backend
}

func (s *subject) reopen() {
	s.Helper()
	s.must(s.backend.Close())
	s.backend = s.open()
}

func (s *subject) write(entries ...store.Entry) {
	s.Helper()
	s.must(s.backend.Write(s.Context(), entries))
}

func (s *subject) scan(kind, from string) (found []store.Entry) {
	s.Helper()
	s.must(s.backend.Scan(s.Context(), kind, from, func(key string, value []byte) error {
		found = append(found, put(kind, key, string(value)))
		return nil
	}))
	return found
}

// dump leaves the order of kinds to the back end.
func (s *subject) dump() map[string][]store.Entry {
	s.Helper()
	found := map[string][]store.Entry{}
	s.must(s.backend.Dump(s.Context(), func(e store.Entry) error {
		found[e.Kind] = append(found[e.Kind], put(e.Kind, e.Key, string(e.Value)))
		return nil
	}))
	return found
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T any](s *subject, what string, got, want T) {
	s.Helper()
	if !reflect.DeepEqual(got, want) { // cmp takes seconds over a megabyte
		s.Errorf("%s (-want +got):\n%.2000s", what, cmp.Diff(want, got))
	}
}

func put(kind, key, value string) store.Entry {
	return store.Entry{Kind: kind, Key: key, Value: []byte(value)}
}

func drop(kind, key string) store.Entry { return store.Entry{Kind: kind, Key: key} }

func scansInOrder(s *subject) {
	equal(s, "a kind that was never written", s.scan("k", ""), nil)
	all := []store.Entry{put("k", "10", "a"), put("k", "9", "b"), put("k", "B", "c"), put("k", "a", "d"), put("k", "a/b", "e")}
	s.write(all[3], all[0], all[4])
	s.write(all[2], all[1])
	for from, want := range map[string][]store.Entry{"": all, "9": all[1:], "A": all[2:], "a\x00": all[4:], "b": nil} {
		equal(s, fmt.Sprintf("from %q", from), s.scan("k", from), want)
	}
}

func keepsKindsApart(s *subject) {
	s.write(put("host", "s", "1"), put("hosts", "s", "2"), put("hos", "ts", "3"), drop("hold", "s"))
	equal(s, "one kind", s.scan("host", ""), []store.Entry{put("host", "s", "1")})
	s.write(drop("host", "s"))
	equal(s, "what is left", s.dump(), map[string][]store.Entry{"hosts": {put("hosts", "s", "2")}, "hos": {put("hos", "ts", "3")}})
}

func writesInOrder(s *subject) {
	s.write()
	s.write(
		put("k", "twice", "old"), put("k", "dropped", "x"), drop("k", "back"), drop("k", "never there"),
		put("k", "back", "y"), drop("k", "dropped"), put("k", "twice", "new"),
	)
	equal(s, "the entries", s.scan("k", ""), []store.Entry{put("k", "back", "y"), put("k", "twice", "new")})
}

func keepsBytes(s *subject) {
	want := []store.Entry{
		put("k", "\x1faws\x1f\x1f", "\x00\xff\n"),
		put("k", "azure//subscriptions/S/vm", "{}"),
		put("k", "boot script", string(bytes.Repeat([]byte("echo\n"), 100_000))),
		put("k", "größe", "☃"),
	}
	s.write(want...)
	s.reopen()
	equal(s, "the entries", s.scan("k", ""), want)
}

func keepsMuch(s *subject) {
	var want []store.Entry
	for i := range 5000 {
		want = append(want, put("k", fmt.Sprintf("%05d", i), fmt.Sprintf("%700d", i)))
	}
	backwards := slices.Clone(want)
	slices.Reverse(backwards)
	s.write(backwards...)
	s.reopen()
	equal(s, "a scan", s.scan("k", ""), want)
	equal(s, "a dump", s.dump()["k"], want)
}

func stopsVisiting(s *subject) {
	s.write(put("k", "a", "1"), put("k", "b", "2"))
	enough, visits := errors.New("enough"), 0
	visit := func() error {
		visits++
		return enough
	}
	scanErr := s.backend.Scan(s.Context(), "k", "", func(string, []byte) error { return visit() })
	dumpErr := s.backend.Dump(s.Context(), func(store.Entry) error { return visit() })
	if !errors.Is(scanErr, enough) || !errors.Is(dumpErr, enough) || visits != 2 {
		s.Errorf("after %d visits the scan gave %v and the dump %v; want one visit each, and the visitor's error", visits, scanErr, dumpErr)
	}
}

// dumpsOneMoment has a writer raise a and then z, so that z is never ahead of a.
func dumpsOneMoment(s *subject) {
	const rounds = 50
	raise := func(n int) []store.Entry {
		return []store.Entry{put("a", "k", fmt.Sprintf("%03d", n)), put("z", "k", fmt.Sprintf("%03d", n))}
	}
	s.write(raise(0)...)
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for n := range rounds {
			if err := s.backend.Write(s.Context(), raise(n)); err != nil {
				s.Error(err)
			}
		}
	})
	for range rounds {
		if d := s.dump(); bytes.Compare(d["z"][0].Value, d["a"][0].Value) > 0 {
			s.Errorf("a dump has a at %s and z at %s", d["a"][0].Value, d["z"][0].Value)
		}
	}
}
