package sim

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestYoungMachineIsDenied(t *testing.T) {
	simulate(t, Knobs{VisibilityLag: time.Minute}, func(t *testing.T, c *Cloud) {
		m := create(t, c, Request{Count: 1})[0]
		for _, want := range []bool{false, true} {
			_, byID := c.Find(m.ID)
			_, byName := c.FindNamed(m.Name)
			page, _, _ := c.Page(nil, "", 0)
			equal(t, "found by ID, by name and by listing", [3]bool{byID, byName, len(page) == 1}, [3]bool{want, want, want})
			equal(t, "live machines", len(c.Live()), 1)
			time.Sleep(time.Minute)
		}
	})
}

func TestPagesHoldEachMachineOnceWhileOthersComeAndGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := Knobs{
			PageSize: rapid.IntRange(0, 4).Draw(t, "knob"), EmptyPages: rapid.Bool().Draw(t, "empty"), Shuffle: rapid.Bool().Draw(t, "shuffle"),
		}
		c, size := NewCloud(k), rapid.IntRange(0, 4).Draw(t, "size")
		lasting, _ := c.Create(Request{Count: rapid.IntRange(0, 12).Draw(t, "machines")})
		seen := map[string]int{}
		for token, number := "", 1; number == 1 || token != ""; number++ {
			passing, _ := c.Create(Request{Count: 1})
			page, next, err := c.Page(func(m *Machine) bool { return m.State != Gone }, token, size)
			tooLong := size > 0 && len(page) > size || k.PageSize > 0 && len(page) > k.PageSize
			if err != nil || PageNumber(token) != number || tooLong || k.EmptyPages && number%2 == 1 && (len(page) > 0 || next == "") {
				t.Fatalf("page %d, of token %q, has %d machines and error %v", number, token, len(page), err)
			}
			for _, m := range page {
				seen[m.ID]++
			}
			c.Terminate(passing[0].ID)
			token = next
		}
		for _, m := range lasting {
			if seen[m.ID] != 1 {
				t.Fatalf("%s is listed %d times", m.ID, seen[m.ID])
			}
		}
	})
}

func TestShuffle(t *testing.T) {
	c := NewCloud(Knobs{})
	create(t, c, Request{Count: 10})
	for _, shuffle := range []bool{false, true} {
		c.Tune(func(k *Knobs) { k.Shuffle = shuffle })
		page, _, _ := c.Page(nil, "", 0)
		equal(t, "in order of launch", slices.IsSortedFunc(page, func(a, b Machine) int { return a.Serial - b.Serial }), !c.Knobs().Shuffle)
	}
}

func FuzzPageToken(f *testing.F) {
	for _, token := range []string{"", "page-2-1", "page-2-01", "page-2-1x", "page-2", "page-0-0", "page--1-1", "next"} {
		f.Add(token)
	}
	c := NewCloud(Knobs{})
	c.Create(Request{Count: 3})
	f.Fuzz(func(t *testing.T, token string) {
		_, _, err := c.Page(nil, token, 1)
		if number := PageNumber(token); number < 0 || (number == 0) != (err != nil) {
			t.Errorf("token %q is of page %d, and gives error %v", token, number, err)
		}
	})
}
