package script

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestAnActionMaySayWhichHostsFailed(t *testing.T) {
	hosts := []scheduler.Target{{Name: "a", InstanceID: "i-1"}, {Name: "b", InstanceID: "i-2"}, {Name: "c", InstanceID: "i-3"}}
	const none, all = "none", "all"
	for name, c := range map[string]struct{ body, failed, says string }{
		"by ID":                {`echo '{"failed": ["i-2"]}'; echo b is stuck >&2`, "[i-2]", `close: its reply has them as "failed": b is stuck`},
		"by name, in any case": {`echo '{"Failed": ["C", "a", "I-1"]}'`, "[i-1 i-3]", ""},
		"with an exit status":  {`echo '{"failed": ["b"]}'; echo stuck >&2; exit 3`, "[i-2]", "exit status 3: stuck"},
		"among other output":   {`printf 'a done\n{ not JSON\n{"a": 1}\n{\n  "failed": [\n"b"\n]\n}\nbye\n'`, "[i-2]", ""},
		"on several lines":     {`echo '{"failed": ["a"]}'; echo '  {"failed": ["b"]}'`, "[i-1 i-2]", ""},
		"beside a child":       {`sleep 5 & echo '{"failed": ["b"]}'`, "[i-2]", ""},

		"an empty list": {`echo '{"failed": []}'`, none, ""},
		"null":          {`echo '{"failed": null}'`, none, ""},
		"other output":  {`echo '{"closed": 3}'; echo '{ not JSON'; echo 0 '"failed"'`, none, ""},

		"an empty list and an exit status": {`echo '{"failed": []}'; exit 1`, all, "exit status 1"},
		"killed after its reply":           {`echo '{"failed": ["b"]}'; kill -9 $$`, all, "signal: killed"},
		"a stranger":                       {`echo '{"failed": ["b", "z"]}'`, all, `"z", which is none of the hosts`},
		"not a list":                       {`echo '{"failed": "b"}'`, all, "its reply cannot be read"},
		"cut off":                          {`echo '{"failed": ["b",'`, all, "its reply cannot be read"},
		"endless":                          {`yes`, all, "printed more than the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			err := New(program(t, c.body), 4*time.Second).Act(t.Context(), scheduler.Close, hosts)
			failed := none
			if partial, ok := errors.AsType[*scheduler.PartialError](err); ok {
				failed = fmt.Sprint(partial.InstanceIDs)
			} else if err != nil {
				failed = all
			}
			if failed != c.failed || !strings.Contains(fmt.Sprint(err), c.says) {
				t.Errorf("it failed for %s, with %v; want %s, with %q", failed, err, c.failed, c.says)
			}
		})
	}
}
