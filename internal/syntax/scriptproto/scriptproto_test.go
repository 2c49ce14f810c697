package scriptproto

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
)

var outputs = []struct{ output, reply, noise string }{
	{` {"requestId": "a"}` + "\r\n", `{"requestId": "a"}`, ""},
	{"\ufeff{}", "{}", ""},
	{"Picked up JAVA_OPTS {x}\n" + `{"requestId": "}{"}` + "\nbye", `{"requestId": "}{"}`, "Picked up JAVA_OPTS {x}\n \nbye"},
	{`{"level": "info"} {"requests": []} {"message": "done"}`, `{"requests": []}`, `{"level": "info"}   {"message": "done"}`},
	{`{'requests': [{'machine': 'it\'s "a"', 'ok': True}], 'message': "None's"}`, `{"requests": [{"machine": "it's \"a\"", "ok": true}], "message": "None's"}`, ""},
	{"it's { odd\n" + `{"error": "x"}`, `{"error": "x"}`, "it's { odd"},
	{"Java not installed", "", "Java not installed"},
	{`{"requests": [{"requestId": "a", "machines": []}, {"req`, "", `{"requests": [{"requestId": "a", "machines": []}, {"req`},
	{"", "", ""},
}

func TestExtract(t *testing.T) {
	for _, c := range outputs {
		if reply, noise := Extract([]byte(c.output)); string(reply) != c.reply || noise != c.noise {
			t.Errorf("%q has the reply %q and the noise %q, want %q and %q", c.output, reply, noise, c.reply, c.noise)
		}
	}
}

func FuzzExtract(f *testing.F) {
	for _, c := range outputs {
		f.Add([]byte(c.output))
	}
	f.Add([]byte(strings.Repeat("{", 10_000)))
	f.Fuzz(func(t *testing.T, output []byte) {
		if reply, _ := Extract(output); reply != nil && !json.Valid(reply) {
			t.Errorf("the reply %q is not JSON", reply)
		}
		_, _ = Decode[Progress](output)
	})
}

func TestDecode(t *testing.T) {
	order, err := Decode[Order]([]byte(`{"Template": {"templateId": 7, "machineCount": " 2.0"}, "userData": {}}`))
	if want := (Order{Template: OrderedTemplate{ID: "7", Count: 2}}); err != nil || order != want {
		t.Errorf("the order is %+v (%v), want %+v", order, err, want)
	}
	for text, want := range map[string]string{
		"null":                                  "want a JSON object",
		"{\n\"template\": }":                    "line 2: invalid character",
		`{"template": []}`:                      "template cannot be a JSON array",
		`{"template": {"machineCount": 1.5}}`:   "1.5",
		`{"template": {"machineCount": "two"}}`: "two",
	} {
		if _, err := Decode[Order]([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, want %q", text, err, want)
		}
	}
}

func TestRecordedRepliesAreRead(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "data/plugin-protocol"), "getRequestStatus", "ok-*.reply.json"))
	machines, want := 0, 0
	for _, file := range files {
		output, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		reply, noise := Extract(output)
		progress, err := Decode[Progress](reply)
		if err != nil || noise != "" {
			t.Errorf("%s has the error %v and the noise %q", file, err, noise)
		}
		for _, r := range progress.Requests {
			machines += len(r.Machines)
		}
		want += strings.Count(string(output), `"machineId"`)
	}
	if machines != want || want == 0 {
		t.Errorf("read %d of %d machines", machines, want)
	}
}

func TestExplain(t *testing.T) {
	for want, e := range map[string]*providers.Error{
		"none left. Error Code: InsufficientInstanceCapacity":           {Class: providers.Capacity, Code: "InsufficientInstanceCapacity", Message: "none left."},
		"AllocationFailed: none left. Error Code: InsufficientCapacity": {Class: providers.Capacity, Code: "AllocationFailed", Message: "none left"},
		"QUOTA_EXCEEDED: CPUS. Error Code: InsufficientCapacity":        {Class: providers.OverQuota, Code: "QUOTA_EXCEEDED", Message: "CPUS"},
		"see code 7. Error Code: AuthFailure":                           {Class: providers.Auth, Code: "AuthFailure", Message: "see Error Code: 7"},
		"no such image":                                                 {Class: providers.BadTemplate, Message: "no such image"},
	} {
		if got := Explain(e); got != want {
			t.Errorf("%v reads %q, want %q", e, got, want)
		}
	}
}

func TestClassify(t *testing.T) {
	want := map[string]providers.Class{
		"RequestLimitExceeded": providers.Throttle, "VcpuLimitExceeded": providers.OverQuota, "UnauthorizedOperation": providers.Auth,
		"InternalError": providers.Transient, "InvalidSubnetID.NotFound": providers.BadTemplate, "ZONE_RESOURCE_POOL_EXHAUSTED": providers.Capacity,
	}
	for _, code := range delayCodes {
		want[code] = providers.Capacity
	}
	for code, class := range want {
		// The Java SDK has it in mid-message.
		e := Classify("no (Service: AmazonEC2; Error Code: "+code+"; Request ID: 1).", providers.BadTemplate)
		if e.Class != class || e.Code != code {
			t.Errorf("%s is read as %s of class %s, want class %s", code, e.Code, e.Class, class)
		}
	}
	if e := Classify("Error Code: 1 lacks capacity", providers.BadTemplate); e.Class != providers.BadTemplate || e.Code != "" {
		t.Errorf("a message with no code is read as %+v", e)
	}
}

func TestEnvironment(t *testing.T) {
	site := Site{Name: "n", Cluster: "lab", ConfDir: "/c", DataDir: "/d", LogDir: "/l", Top: "/t", EnvDir: "/e", Options: "-Dhttps.proxyPassword='a b'"}
	env := map[string]string{}
	for _, entry := range site.Environment() {
		key, value, _ := strings.Cut(entry, "=")
		env[key] = value
	}
	if diff := cmp.Diff(map[string]string{
		"PROVIDER_NAME": "n", "PRO_CONF_DIR": "/c", "PRO_DATA_DIR": "/d", "PRO_LSF_LOGDIR": "/l", "PRO_LSF_TOP": "/t", "LSF_ENVDIR": "/e",
		"SCRIPT_OPTIONS": "-Dhttps.proxyPassword='a b' -DclusterName=lab",
	}, env); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(site, ReadEnvironment(func(key string) string { return env[key] })); diff != "" {
		t.Error(diff)
	}
	if got := site.Redact("login a b failed"); got != "login *** failed" {
		t.Errorf("the redacted text is %q", got)
	}
}
