package binpack_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/internal/core/plan/binpack"
	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

type space = binpack.Space

func TestCopiesAreBoundByTheScarcestResource(t *testing.T) {
	host := binpack.Capacity(templates.Shape{Slots: 8, MemMB: 6000, GPUs: 2})
	for each, want := range map[space]int{
		{Slots: 2}:              4,
		{Slots: 1, MemMB: 2000}: 3,
		{Slots: 1, GPUs: 1}:     2,
		{Slots: 9}:              0,
	} {
		if got := host.Copies(each); got != want {
			t.Errorf("%+v fits %d times, want %d", each, got, want)
		}
		if left := host.Minus(each, want); left.Holds(each) || !left.Holds(space{}) {
			t.Errorf("%d of %+v leave %+v", want, each, left)
		}
	}
}

func TestMemoryThatIsNotStatedIsNoLimit(t *testing.T) {
	if got := binpack.Capacity(templates.Shape{Slots: 4}).Copies(space{Slots: 1, MemMB: 1 << 30}); got != 4 {
		t.Errorf("it holds %d, want 4", got)
	}
}

func TestASearchThatFailedSucceedsOnceThereIsRoom(t *testing.T) {
	x, only := binpack.NewIndex(1), resreq.Set{1}
	q := binpack.Query{Space: space{Slots: 2, MemMB: 100}}
	// One has the slots and the other the memory.
	x.Add(7, 0, 1, space{Slots: 1, MemMB: 100})
	second := x.Add(8, 0, 1, space{Slots: 2, MemMB: 99})
	if id, found := x.First(only, q); found {
		t.Fatalf("found %d, which is too full", id)
	}
	x.SetFree(second, q.Space)
	if id, found := x.First(only, q); !found || id != 8 {
		t.Errorf("got %d, %v, want 8", id, found)
	}
}

type bin struct {
	id       binpack.ID
	location binpack.Location
	free     space
	position binpack.Position
}

// model is an index beside the plain lists that it must agree with.
type model struct {
	index  *binpack.Index
	bins   map[int][]bin
	lastID binpack.ID
}

// The templates span two words of a set, and locations 1 and 65 share a bit in the tree.
var (
	modelTemplates = []int{0, 1, 64}
	modelLocations = []binpack.Location{1, 2, 65}
)

func drawSpace(t *rapid.T, fewestSlots int) space {
	return space{
		Slots: rapid.IntRange(fewestSlots, 4).Draw(t, "slots"),
		MemMB: rapid.IntRange(0, 5).Draw(t, "memory"),
		GPUs:  rapid.IntRange(0, 1).Draw(t, "GPUs"),
	}
}

func (m *model) add(t *rapid.T) {
	template := rapid.SampledFrom(modelTemplates).Draw(t, "template")
	m.lastID++
	b := bin{id: m.lastID, location: rapid.SampledFrom(modelLocations).Draw(t, "location"), free: drawSpace(t, -1)}
	b.position = m.index.Add(b.id, template, b.location, b.free)
	m.bins[template] = append(m.bins[template], b)
}

func (m *model) drawTemplateWithBins(t *rapid.T) int {
	template := rapid.SampledFrom(modelTemplates).Draw(t, "template")
	if len(m.bins[template]) == 0 {
		t.Skip("it has no bins")
	}
	return template
}

func (m *model) removeLast(t *rapid.T) {
	template := m.drawTemplateWithBins(t)
	m.index.RemoveLast(template)
	m.bins[template] = m.bins[template][:len(m.bins[template])-1]
}

func (m *model) setFree(t *rapid.T) {
	bins := m.bins[m.drawTemplateWithBins(t)]
	b := &bins[rapid.IntRange(0, len(bins)-1).Draw(t, "bin")]
	b.free = drawSpace(t, -1)
	m.index.SetFree(b.position, b.free)
}

func (m *model) check(t *rapid.T) {
	q := binpack.Query{Space: drawSpace(t, 1)}
	if rapid.Bool().Draw(t, "located") {
		q.Location = rapid.SampledFrom(modelLocations).Draw(t, "location")
	}
	among := make(resreq.Set, 2)
	var all, firsts []binpack.ID
	availableAmong := 0
	for _, template := range modelTemplates {
		var matches []binpack.ID
		available := 0
		for _, b := range m.bins[template] {
			if b.free.Slots > 0 {
				available++
			}
			if b.free.Holds(q.Space) && (q.Location == binpack.Anywhere || q.Location == b.location) {
				matches = append(matches, b.id)
			}
		}
		if got := m.index.Available(template); got != available {
			t.Fatalf("template %d has %d available, want %d", template, got, available)
		}
		if rapid.Bool().Draw(t, "among") {
			among.Add(template)
			availableAmong += available
			all = append(all, matches...)
			firsts = append(firsts, matches[:min(len(matches), 1)]...)
		}
	}
	if got := m.index.HasAvailable(among); got != (availableAmong > 0) {
		t.Fatalf("HasAvailable gives %v, with %d available", got, availableAmong)
	}
	if got := slices.Collect(m.index.All(among, q)); !slices.Equal(got, all) {
		t.Fatalf("All gives %v, want %v", got, all)
	}
	if got := slices.Collect(m.index.FirstOfEach(among, q)); !slices.Equal(got, firsts) {
		t.Fatalf("FirstOfEach gives %v, want %v", got, firsts)
	}
	if got, found := m.index.First(among, q); found != (len(all) > 0) || (found && got != all[0]) {
		t.Fatalf("First gives %v, %v, want the first of %v", got, found, all)
	}
}

func TestSearchesAgreeWithLookingAtEveryBin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{index: binpack.NewIndex(65), bins: map[int][]bin{}}
		t.Repeat(map[string]func(*rapid.T){"add": m.add, "add again": m.add, "remove": m.removeLast, "set": m.setFree, "": m.check})
	})
}

func TestSearchesAreRightHoweverManyKindsThereAre(t *testing.T) {
	x := binpack.NewIndex(1)
	x.Add(1, 0, 1, space{Slots: 100})
	for slots := 200; slots > 0; slots-- {
		if _, found := x.First(resreq.Set{1}, binpack.Query{Space: space{Slots: slots}}); found != (slots <= 100) {
			t.Errorf("for %d slots, found is %v", slots, found)
		}
	}
}
