package node

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/node/metadata"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

var (
	twoResources = []resource{{name: "awshost"}, {name: "instanceID", value: "i-1"}}
	// In the cases below KEY is the setting, and BOTH is twoResources.
	spell = strings.NewReplacer("KEY", localResources, "BOTH", "[resource awshost] [resourcemap i-1*instanceID]").Replace
)

var edits = map[string]string{
	"":                                      "KEY=\"BOTH\"\n",
	"A=1":                                   "A=1\nKEY=\"BOTH\"\n",
	"#KEY=\"[resource old]\"\nMY_KEY=1\n":   "#KEY=\"[resource old]\"\nMY_KEY=1\nKEY=\"BOTH\"\n",
	"KEY=\nA=1\n":                           "KEY=\"BOTH\"\nA=1\n",
	"KEY=\"[resource a]\"\nKEY=\"\" # \"\n": "KEY=\"[resource a]\"\nKEY=\"BOTH\" # \"\n",
	"export KEY = '[resource a]'\r\n":       "export KEY = '[resource a] BOTH'\r\n",
	"KEY=[resource a]  # bare\n":            "KEY=\"[resource a] BOTH\"  # bare\n",
	"\ufeffKEY=\"[resource a]\"":            "\ufeffKEY=\"[resource a] BOTH\"",
	"not a setting\n# caf\xe9\nKEY=\"\"\n":  "not a setting\n# caf\xe9\nKEY=\"BOTH\"\n",

	"KEY=\"[resource a] \\\n  [resource b]\"\nA=1\n":           "KEY=\"[resource a] \\\n  [resource b] BOTH\"\nA=1\n",
	`KEY="[resourcemap i-0*instanceid][resource !awshost]"`:    `KEY="[resourcemap i-1*instanceid][resource !awshost]"`,
	`KEY="[resource awshost2] [resourcemap 1*my_instanceID] "`: `KEY="[resource awshost2] [resourcemap 1*my_instanceID] BOTH"`,
}

func TestEditsKeepWhatIsThere(t *testing.T) {
	for before, want := range edits {
		if got, err := withResources(spell(before), twoResources); got != spell(want) || err != nil {
			t.Errorf("%q: got %q, %v; want %q", before, got, err, spell(want))
		}
	}
}

func TestAHostReportsEveryAttributeOfItsTemplate(t *testing.T) {
	l := providers.Launch{Ownership: providers.Ownership{Template: "c4"}, Rank: 2, Template: &templates.Template{Attributes: []templates.Attribute{
		{Name: "awshost", Kind: templates.Boolean, Number: 1},
		{Name: "spot", Kind: templates.Boolean, Number: 1, Exclusive: true},
		{Name: "bigmem", Kind: templates.Boolean, Number: 1, Exclusive: true},
		{Name: "off", Kind: templates.Boolean, Exclusive: true},
		{Name: "osver", Kind: templates.String, Text: "rh8"},
		{Name: "team", Kind: templates.String, Text: `a "b"=c]`, Exclusive: true},
		{Name: "blank", Kind: templates.String},
		{Name: "scratch", Kind: templates.Numeric, Number: 1500000.5},
		{Name: "tier", Kind: templates.Numeric},
		{Name: "templateID", Kind: templates.String, Text: "other"},
		{Name: "type", Kind: templates.String, Text: "X86_64"},
		{Name: "ncpus", Kind: templates.Numeric, Number: 4},
		{Name: "ngpus", Kind: templates.Numeric},
	}}}
	h, err := Describe(metadata.Instance{UserData: providers.Exports(l.Variables())}, Sources{Getenv: func(string) string { return "" }, Sysfs: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	want := spell(`KEY="[resource !bigmem] [resource awshost] [resource !spot] [resourcemap rh8*osver] [resourcemap a_20_22b_22_3Dc_5D*!team] ` +
		`[resourcemap 1500000.5*scratch] [resourcemap 0*tier] [resourcemap c4*templateID] [resourcemap 2*ebroker_rank]"`)
	if got, err := h.LSFConf(spell(`KEY="[resource bigmem]"`), nil); got != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestWhatCannotBeEditedIsRefused(t *testing.T) {
	for conf, want := range map[string]string{
		"A=1\nKEY=\"[resource a]\n":  "2: the value of KEY opens a quote",
		"KEY=“[resource a]”":         "1: the value of KEY is in curly quotes",
		"\n\nKEY=\"[resource a]\" b": "3: cannot edit the file here",
		"A=1\nB=2 \\\n":              "2: cannot edit the file here",
		"A=1\r\nB=2\rC=3":            "2: this line ends in a bare carriage return",
		" \\":                        "1: cannot edit the file here",
		"\xff\xfeA\x00":              "1: the file is not UTF-8",
	} {
		if got, err := withResources(spell(conf), twoResources); err == nil || !strings.HasPrefix(err.Error(), spell(want)) {
			t.Errorf("%q: got %q, %v; want %q", conf, got, err, want)
		}
	}
}

func FuzzAnEditIsRepeatableAndSparesOtherSettings(f *testing.F) {
	for before := range edits {
		f.Add(spell(before))
	}
	others := func(conf string) lsfconf.Settings {
		settings, _ := lsfconf.ParseSettings([]byte(conf))
		return slices.DeleteFunc(append(lsfconf.Settings{}, settings...), func(s lsfconf.Setting) bool { return s.Key == localResources })
	}
	f.Fuzz(func(t *testing.T, conf string) {
		once, err := withResources(conf, twoResources)
		if err != nil {
			return
		}
		if twice, err := withResources(once, twoResources); twice != once {
			t.Errorf("%q became %q, then %q, %v", conf, once, twice, err)
		}
		if diff := cmp.Diff(others(conf), others(once)); diff != "" {
			t.Errorf("%q became %q:\n%s", conf, once, diff)
		}
	})
}
