package node

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestExportsOfOtherScripts(t *testing.T) {
	for script, want := range map[string]map[string]string{
		"#!/bin/bash\nexport a=1 b=x-y;\necho c=3": {"a": "1", "b": "x-y"},
		"export a=1;export b=\"2 3\"\n":            {"a": "1", "b": "2 3"},
		"export a=1\r\n  export b=2\r\n":           {"a": "1", "b": "2"},
		"export a=1 \\\n  b=\\$x c=":               {"a": "1", "b": "$x", "c": ""},
		"export a=1\nexport a=\"$a\" b=2":          {"a": "1"},
		"export a=x$(y)\nexport b='never closed":   {},
		"# export a=1\necho export b=2\nexport c":  {},
	} {
		if diff := cmp.Diff(want, exports(script)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", script, diff)
		}
	}
}

func FuzzWhatALaunchExportsIsReadBack(f *testing.F) {
	for _, value := range []string{"", "it's", `"$x" \`, "a\nexport b=2\n", "\xff;#"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		script := "#!/bin/sh\n" + providers.Exports([]templates.Pair{{Key: "a", Value: value}, {Key: "b", Value: "1"}}) + "\nexit\n"
		if diff := cmp.Diff(map[string]string{"a": value, "b": "1"}, exports(script)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
