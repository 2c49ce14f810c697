package aws

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// TestMain keeps the identity of whoever runs the tests out of them.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

// report gathers problems as lines such as "warning imageId: text".
type report struct {
	lines *[]string
	where string
}

func (r report) add(severity, key, format string, args []any) {
	*r.lines = append(*r.lines, fmt.Sprintf("%s %s%s: %s", severity, r.where, key, fmt.Sprintf(format, args...)))
}

func (r report) Warnf(key, format string, args ...any)     { r.add("warning", key, format, args) }
func (r report) Errorf(key, format string, args ...any)    { r.add("error", key, format, args) }
func (r report) Unusablef(key, format string, args ...any) { r.add("unusable", key, format, args) }

func (r report) In(file string, line int) providers.Reporter {
	return report{r.lines, fmt.Sprintf("%s:%d", filepath.Base(file), line)}
}

// site is a conf folder, read as the configuration's loader reads it.
type site struct {
	testing.TB
	dir string
}

func newSite(t testing.TB) site { return site{t, t.TempDir()} }

func (s site) write(name, text string) string {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		s.Fatal(err)
	}
	return path
}

func (s site) decode(text string, target any) {
	s.Helper()
	v, err := lenientjson.Parse([]byte(text))
	if err != nil {
		s.Fatal(err)
	}
	if problems := lenientjson.Decode(v, target); len(problems) > 0 {
		s.Fatalf("%s has the problems %v", text, problems)
	}
}

func (s site) encode(v any) []byte {
	s.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		s.Fatal(err)
	}
	return data
}

func (s site) readSettings(text string) (_ *Settings, problems []string) {
	s.Helper()
	settings := Driver.NewSettings()
	s.decode(text, settings)
	settings.Resolve(providers.Site{Cluster: "lab", ConfDir: s.dir}, report{lines: &problems})
	return settings.(*Settings), problems
}

func (s site) settings(keys map[string]string) *Settings {
	s.Helper()
	settings, problems := s.readSettings(string(s.encode(keys)))
	s.tolerate(problems)
	return settings
}

// resolve completes t with a spec.
func (s site) resolve(t *templates.Template, spec providers.Spec) (problems []string) {
	spec.Resolve(t, providers.Site{Cluster: "lab", ConfDir: s.dir}, report{lines: &problems})
	t.Spec = s.encode(spec)
	return problems
}

// readTemplate takes the members of a JSON object, without its braces.
func (s site) readTemplate(members string) (*templates.Template, []string) {
	s.Helper()
	spec := Driver.NewSettings().NewSpec()
	s.decode("{"+members+"}", spec)
	t := &templates.Template{Provider: "aws", ID: "small", MaxNumber: 100, Shape: templates.Shape{Slots: 2}}
	return t, s.resolve(t, spec)
}

func (s site) template(members string) *templates.Template {
	s.Helper()
	t, problems := s.readTemplate(members)
	s.tolerate(problems)
	return t
}

func (s site) tolerate(problems []string) {
	s.Helper()
	if slices.ContainsFunc(problems, func(p string) bool { return !strings.HasPrefix(p, "warning") }) {
		s.Fatalf("the configuration has the problems %q", problems)
	}
}

// wantProblems checks each problem by how it starts.
func wantProblems(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("the problems are\n%s\nwant them to start with\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Templates that several tests use.
const (
	onDemand = `"imageId": "ami-1", "vmType": "m5.large", "subnetId": "subnet-a"`
	spot     = onDemand + `, "spotPrice": 0.5`
	// spotFleet is all spot, over four pools.
	spotFleet = `"imageId": "ami-1", "vmType": "m5.large,c5.large", "subnetId": "subnet-a,subnet-b", "fleetRole": "arn:role"`
	// fileFleet needs weightedFleet in fleet.json.
	fileFleet = `"ec2FleetConfig": "fleet.json"`

	weightedFleet = `{
  "Type": "instant",
  "LaunchTemplateConfigs": [{
    "LaunchTemplateSpecification": {"LaunchTemplateId": "lt-1", "Version": "1"},
    "Overrides": [
      {"InstanceType": "m5.large", "SubnetId": "subnet-a", "WeightedCapacity": 1, "Priority": 3},
      {"InstanceType": "m5.xlarge", "SubnetId": "subnet-a", "WeightedCapacity": 2, "Priority": 2},
      {"InstanceType": "m5.2xlarge", "SubnetId": "subnet-a", "WeightedCapacity": 4, "Priority": 1}
    ]
  }],
  "TargetCapacitySpecification": {
    "TotalTargetCapacity": $LSF_TOTAL_TARGET_CAPACITY,
    "OnDemandTargetCapacity": $LSF_ONDEMAND_TARGET_CAPACITY,
    "SpotTargetCapacity": $LSF_SPOT_TARGET_CAPACITY,
    "DefaultTargetCapacityType": "on-demand"
  },
  "OnDemandOptions": {"AllocationStrategy": "prioritized"}
}`
)
