package resreq

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ebroker-project/ebroker/templates"
)

func word(name, text string) templates.Attribute {
	return templates.Attribute{Name: name, Kind: templates.String, Text: text}
}

func amount(name string, x float64) templates.Attribute {
	return templates.Attribute{Name: name, Kind: templates.Numeric, Number: x}
}

func boolean(name string, x float64) templates.Attribute {
	return templates.Attribute{Name: name, Kind: templates.Boolean, Number: x}
}

func template(id string, shape templates.Shape, attributes ...templates.Attribute) *templates.Template {
	return &templates.Template{ID: id, Shape: shape, Attributes: attributes}
}

var site = []*templates.Template{
	template("small", templates.Shape{Slots: 2, MemMB: 4096},
		boolean("aws", 1), word("type", "X86_64"), word("zone", "us-east-1a"), word("size", "2xlarge"), amount("tmp", 100), amount("gen", 5)),
	template("gpu", templates.Shape{Slots: 16, MemMB: 65536, GPUs: 4},
		boolean("AWS", 1), word("type", "aarch64"), word("zone", "us-east-1b"), amount("maxmem", 64000), word("gen", "6")),
	template("bare", templates.Shape{Slots: 4}, boolean("aws", 0), amount("mem", 0), amount("Größe", 0)),
	template("spot", templates.Shape{Slots: 8, MemMB: 16384},
		boolean("aws", 1), word("pricing", "spot"), templates.Attribute{Name: "spot", Kind: templates.Boolean, Number: 1, Exclusive: true}),
}

func names(s Set) string {
	var ids []string
	for i := range s.All() {
		ids = append(ids, site[i].ID)
	}
	return strings.Join(ids, " ")
}

var selections = map[string]string{
	"":               "small gpu bare",
	"Aws":            "small gpu",
	"!aws":           "bare",
	"aws==0":         "bare",
	"defined(aws)":   "small gpu",
	"defined(GRÖßE)": "bare",

	// What a template lacks.
	"nosuch":                  "",
	"!nosuch && nosuch==0":    "small gpu bare",
	"nosuch<1 || nosuch>=1":   "",
	"nosuch!=x":               "small gpu bare",
	"nosuch+1>0 || ncpus/0>0": "",

	// What only a running host can tell.
	"r1m<0.5 && !(ut>0.9) && status==ok": "small gpu bare",
	"mem>8000":                           "gpu bare",
	"!(mem>8000)":                        "small bare",
	"tmp>200":                            "gpu bare",
	"mem/ncpus>=4G && aws":               "gpu",

	// Numbers, aliases and precedence.
	"aws && mem==4GB":                 "small",
	"aws && 4096<mem":                 "gpu",
	"aws && maxmem<=64000":            "small gpu",
	"slots>=4 && ngpus_physical<1":    "bare",
	"ngpus":                           "gpu",
	"ncpus+2*3==8":                    "small",
	"ncpus-1-1==2":                    "bare",
	"-ncpus<-4":                       "gpu",
	"!aws || ngpus>0 && ncpus>100":    "bare",
	"(!aws || ngpus>0) && ncpus>=4.5": "gpu",
	"ngpus*4==ncpus":                  "gpu",

	// Strings, bare or quoted.
	"type==X86_64":              "small",
	"type=x86_64":               "",
	`"aarch64"==type`:           "gpu",
	"type==any && model==LOCAL": "small gpu bare",
	"zone==us-east-1a":          "small",
	"zone != 'us-east-1a'":      "gpu bare",
	"size==2xlarge":             "small",
	"gen==5 || gen==6":          "small gpu",

	// An exclusive attribute has to be named.
	"spot":          "spot",
	"spot || ngpus": "gpu spot",
	"!spot":         "small gpu bare",
	"pricing==spot": "",
}

func TestSelect(t *testing.T) {
	ix := NewIndex(site)
	found := ix.NewSet()
	for expr, want := range selections {
		if err := ix.Select(expr, found); err != nil || names(found) != want {
			t.Errorf("select[%s] finds %q, %v; want %q", expr, names(found), err, want)
		}
	}
}

func TestUnreadableSelectFindsNothing(t *testing.T) {
	ix := NewIndex(site)
	for expr, want := range map[string]string{
		"aws & gpu":   `column 5: expected an operator, found "&"`,
		"aws gpu":     `expected an operator, found "gpu"`,
		"(aws":        `expected ")", found the end`,
		"mem>16GiB":   `"16GiB" is not a number`,
		"mem>1.2.3":   `"1.2.3" is not a number`,
		"defined(1)":  "expected a name",
		"type=='x":    "the quote is not closed",
		"mem >> 1000": `column 6: expected a name or a value, found ">"`,
	} {
		found := slices.Clone(ix.all)
		if err := ix.Select(expr, found); err == nil || !strings.Contains(err.Error(), want) || !found.Empty() {
			t.Errorf("select[%s] finds %q with error %v, want %q", expr, names(found), err, want)
		}
	}
}

func TestHavingAndFitting(t *testing.T) {
	ix := NewIndex(site)
	found := ix.NewSet()
	for list, want := range map[string]string{"": "", "AWS": "small gpu spot", "nosuch spot": "spot", "tmp zone": ""} {
		ix.Having(strings.Fields(list), found)
		if names(found) != want {
			t.Errorf("%q are had by %q, want %q", list, names(found), want)
		}
	}
	for shape, want := range map[templates.Shape]string{
		{Slots: 4}: "gpu bare spot", {Slots: 17}: "", {Slots: 1, MemMB: 16385}: "gpu bare", {Slots: 1, GPUs: 4}: "gpu",
	} {
		ix.Fitting(shape, found)
		if names(found) != want {
			t.Errorf("%+v fits %q, want %q", shape, names(found), want)
		}
	}
}

// sized are n templates, of 1 to n slots.
func sized(n int) *Index {
	ts := make([]*templates.Template, n)
	for i := range ts {
		ts[i] = template(fmt.Sprint(i), templates.Shape{Slots: i + 1, MemMB: 4000 * (i + 1)}, boolean("aws", 1))
	}
	return NewIndex(ts)
}

func TestSetsOfEverySize(t *testing.T) {
	for _, n := range []int{0, 1, 63, 64, 65, 130} {
		ix := sized(n)
		found := ix.NewSet()
		if err := ix.Select("!(ncpus<=1)", found); err != nil {
			t.Fatal(err)
		}
		got := slices.Collect(found.All())
		for _, i := range got {
			found.Remove(i)
			if found.Has(i) || i < 1 || i >= n {
				t.Errorf("of %d templates, number %d is found, or cannot be removed", n, i)
			}
		}
		if len(got) != max(n-1, 0) || !found.Empty() {
			t.Errorf("of %d templates, %d are found", n, len(got))
		}
	}
}

// agree checks the answer from the columns against that for each template in turn.
func agree(ix *Index, expr string) error {
	var m matcher
	fast, slow := ix.NewSet(), ix.NewSet()
	if readable := m.run(ix, expr, fast) == nil; !readable || len(m.nodes) == 0 {
		return nil
	}
	m.oneByOne(int32(len(m.nodes)-1), true, slow)
	ix.dropExclusive(m.named, slow)
	if !slices.Equal(fast, slow) {
		return fmt.Errorf("select[%s] finds %q in the columns, and %q one by one", expr, names(fast), names(slow))
	}
	return nil
}

func TestColumnsAgreeWithPlainEvaluation(t *testing.T) {
	ix := NewIndex(site)
	operands := rapid.SampledFrom(strings.Fields(
		`aws spot nosuch mem tmp r1m ncpus ngpus gen type zone 0 1 5 6 4G any 'X86_64' '' us-east-1a defined(mem) defined(aws)`))
	operators := rapid.SampledFrom(strings.Fields("&& || && || == != == != < <= > >= + - * /"))
	var expression func(t *rapid.T, depth int) string
	expression = func(t *rapid.T, depth int) string {
		prefix := rapid.SampledFrom([]string{"", "", "", "!"}).Draw(t, "prefix")
		if rapid.IntRange(0, depth).Draw(t, "depth") == 0 {
			return prefix + operands.Draw(t, "operand")
		}
		return prefix + "(" + expression(t, depth-1) + operators.Draw(t, "operator") + expression(t, depth-1) + ")"
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			if err := agree(ix, expression(t, 3)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzSelect(f *testing.F) {
	for expr := range selections {
		f.Add(expr)
	}
	ix := NewIndex(site)
	f.Fuzz(func(t *testing.T, expr string) {
		if err := agree(ix, expr); err != nil {
			t.Fatal(err)
		}
	})
}

// BenchmarkSelect matches on 400 templates, and fails if that allocates.
func BenchmarkSelect(b *testing.B) {
	ix := sized(400)
	found := ix.NewSet()
	match := func() {
		if err := ix.Select("(aws && mem>30000) && (type == any)", found); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		match()
	}
	if n := testing.AllocsPerRun(100, match); n > 0 {
		b.Errorf("a match allocates %v times", n)
	}
}
