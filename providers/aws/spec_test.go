package aws

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

func TestTemplateProblems(t *testing.T) {
	const role = "warning fleetRole: this template runs as an instant EC2 Fleet"
	for _, c := range []struct {
		members string
		want    []string
	}{
		{onDemand + `, "securityGroupIds": [""], "placementGroupName": "", "spotPrice": "0", "tenancy": "Default"`, nil},
		{`"launchTemplateId": "lt-1", "launchTemplateVersion": 3.0`, nil},
		{``, []string{"unusable imageId", "unusable vmType"}},
		{`"launchTemplateId": "lt-1", "launchTemplateVersion": "newest"`, []string{"unusable launchTemplateVersion"}},
		{onDemand + `, "launchTemplateVersion": 1`, []string{"warning launchTemplateVersion"}},
		{onDemand + `, "interfaceType": "infiniband"`, []string{"error interfaceType"}},
		{onDemand + `, "efaCount": 2`, []string{"warning efaCount"}},
		{onDemand + `, "interfaceType": "efa", "efaCount": -1`, []string{"error efaCount"}},
		{onDemand + `, "tenancy": "host"`, []string{"unusable tenancy"}},
		{onDemand + `, "tenancy": "shared"`, []string{"error tenancy"}},
		{onDemand + `, "spotPrice": -1`, []string{"error spotPrice"}},
		{spot + `, "capacityReservationId": "cr-1"`, []string{"error spotPrice"}},
		{onDemand + `, "capacityReservationId": "cr-1", "capacityReservationGroupArn": "arn:g"`, []string{"error capacityReservationGroupArn"}},
		{spot + `, "allocationStrategy": "lowestPrice"`, []string{"warning allocationStrategy"}},
		{spot + `, "onDemandTargetCapacityRatio": 0.5`, []string{"warning onDemandTargetCapacityRatio"}},
		{
			onDemand + `, "requestValidity": "0:30", "durationInHours": 2, "computeUnit": "rack"`,
			[]string{"warning requestValidity", "warning durationInHours", "warning computeUnit"},
		},
		{spotFleet + `, "allocationStrategy": "LOWESTPRICE"`, []string{role}},
		{spotFleet + `, "allocationStrategy": "cheap"`, []string{role, "warning allocationStrategy"}},
		{spotFleet + `, "onDemandTargetCapacityRatio": 1.5`, []string{"error onDemandTargetCapacityRatio", role}},
		{fileFleet, nil},
		{fileFleet + `, "fleetRole": "arn:role", "securityGroupIds": ["sg-1"]`, []string{"warning fleetRole", "warning securityGroupIds"}},
		{`"ec2FleetConfig": "absent.json"`, []string{"unusable ec2FleetConfig"}},
	} {
		t.Run(c.members, func(t *testing.T) {
			s := newSite(t)
			s.write("fleet.json", weightedFleet)
			template, problems := s.readTemplate(c.members)
			wantProblems(t, problems, c.want...)
			if len(template.Pools) == 0 {
				t.Error("the template has no pool")
			}
		})
	}
}

func TestPools(t *testing.T) {
	for members, want := range map[string]string{
		`"imageId": "ami-1", "vmType": "a, b,a", "subnetId": "x,y,"`: "[on-demand a in x on-demand a in y on-demand b in x on-demand b in y]",
		`"launchTemplateId": "lt-1"`:                                 "[any type]",
		spot:                                                         "[spot m5.large in subnet-a]",
		fileFleet:                                                    "[on-demand m5.2xlarge in subnet-a on-demand m5.xlarge in subnet-a on-demand m5.large in subnet-a]",
		onDemand + `, "fleetRole": "r", "onDemandTargetCapacityRatio": "0.5"`: "[on-demand m5.large in subnet-a spot m5.large in subnet-a]",
	} {
		s := newSite(t)
		s.write("fleet.json", weightedFleet)
		template := s.template(members)
		wantEqual(t, "the pools of "+members, fmt.Sprint(template.Pools), want)
		wantEqual(t, "Weighted of "+members, template.Weighted, members == fileFleet)
	}
}

func TestFleetFileProblemsNameTheirLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"instant"`, `"request"`, `warning fleet.json:2: this fleet of type "request" runs as an instant fleet`},
		{`"Type": "instant",`, ``, `warning fleet.json:1: this fleet of type "maintain"`},
		{`"Type"`, `"ValidUntil": "2030-01-01", "Type"`, "warning fleet.json:2: ValidUntil has no effect"},
		{`"Priority": 2`, `"Priorty": 2`, "warning fleet.json:7"},
		{`"Priority": 2`, `"Priority": "high"`, "error fleet.json:7"},
		{`"Priority": 2}`, `"Priority" 2}`, "error fleet.json:7: "},
		{`$LSF_SPOT_TARGET_CAPACITY`, `$LSF_SPOT`, "error fleet.json:14"},
		{`$LSF_SPOT_TARGET_CAPACITY`, `5`, "warning fleet.json:11: fixed target capacities"},
		{`"WeightedCapacity": 2`, `"WeightedCapacity": 2.5`, "error fleet.json:3: WeightedCapacity of m5.xlarge is 2.5"},
		{`"m5.xlarge", "SubnetId": "subnet-a"`, `"m5.large", "SubnetId": "subnet-b"`, "error fleet.json:3: m5.large has WeightedCapacity 2 and 1"},
		{`"m5.xlarge"`, `"m5.large"`, "warning fleet.json:3: m5.large in subnet-a is listed more than once"},
		{`"Priority": 2`, `"InstanceRequirements": {}`, "unusable fleet.json:3: InstanceRequirements"},
		{`"LaunchTemplateId": "lt-1", `, ``, "unusable fleet.json:3: each LaunchTemplateSpecification"},
		{`"DefaultTargetCapacityType"`, `"TargetCapacityUnitType": "vcpu", "DefaultTargetCapacityType"`, "unusable fleet.json:11"},
		{`"prioritized"`, `"best"`, "error fleet.json:17"},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := newSite(t)
			s.write("fleet.json", strings.Replace(weightedFleet, c.old, c.new, 1))
			_, problems := s.readTemplate(fileFleet)
			wantProblems(t, problems, c.want)
		})
	}
}

// savedOnWindows is UTF-16 with a byte order mark and CRLF. text is ASCII.
func savedOnWindows(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(strings.ReplaceAll(text, "\n", "\r\n"), ""), "\x00") + "\x00"
}

func TestAFleetFileIsReadAsPeopleWriteIt(t *testing.T) {
	s := newSite(t)
	s.write("fleet.json", weightedFleet)
	want := s.template(fileFleet)
	loose := strings.NewReplacer(`"Overrides"`, "// sizes\n\"overrides\"", `: 4,`, `: "4.0",`, `"prioritized"`, `"Prioritized",`)
	s.write("fleet.json", savedOnWindows(loose.Replace(weightedFleet)))
	got, problems := s.readTemplate(fileFleet)
	wantProblems(t, problems)
	wantEqual(t, "the template", got, want)
}

func TestTagsAndUserDataAreCheckedAgainstEC2sLimits(t *testing.T) {
	numbered := func(n int) (tags []templates.Pair) {
		for i := range n {
			tags = append(tags, templates.Pair{Key: fmt.Sprint("tag", i)})
		}
		return tags
	}
	for _, c := range []struct {
		template templates.Template
		want     []string
		kept     int
	}{
		{templates.Template{Tags: numbered(43)}, nil, 43},
		{templates.Template{Tags: numbered(44)}, []string{"error instanceTags: there are 44 tags; EC2 allows 50"}, 44},
		{templates.Template{Tags: []templates.Pair{{Key: "AWS:x"}, {Key: providers.TagOwner}}}, []string{"warning", "warning"}, 0},
		{templates.Template{Tags: []templates.Pair{{Key: "k", Value: strings.Repeat("é", 256)}}}, nil, 1},
		{templates.Template{Tags: []templates.Pair{{Key: "k", Value: strings.Repeat("e", 257)}}}, []string{"error instanceTags"}, 0},
		{templates.Template{BootScript: strings.Repeat("#", maxUserData)}, nil, 0},
		{templates.Template{BootScript: strings.Repeat("#", maxUserData-20) + providers.Placeholder}, []string{"error userData"}, 0},
	} {
		wantProblems(t, newSite(t).resolve(&c.template, &Spec{ImageID: "ami-1", VMType: "m5.large"}), c.want...)
		wantEqual(t, "the tags kept", len(c.template.Tags), c.kept)
	}
}

func TestPublishedTemplatesLaunch(t *testing.T) {
	root := testenv.Shared(t, "data/config")
	files, _ := filepath.Glob(filepath.Join(root, "*", "*", "awsprov_templates*.json"))
	fleets, _ := filepath.Glob(filepath.Join(root, "*", "*", "ec2-fleet-config.json"))
	if len(files) == 0 || len(fleets) == 0 {
		t.Fatalf("found the templates files %q and the fleet files %q", files, fleets)
	}
	for _, file := range files {
		play(t, func(w *world) {
			w.write("ec2-fleet-config.json", read(t, fleets[0]))
			var listed struct{ Templates []*lenientjson.Value }
			w.decode(read(t, file), &listed)
			for _, value := range listed.Templates {
				var common struct{ TemplateID, MaxNumber, Priority, Attributes, InstanceTags, UserData *lenientjson.Value }
				spec := &Spec{}
				for _, p := range lenientjson.Decode(value, spec, &common) {
					if !strings.Contains(p.Message, "unfilled placeholder") {
						w.Errorf("%s:%d: %s", file, p.Line, p.Message)
					}
				}
				template := &templates.Template{ID: common.TemplateID.Text}
				w.tolerate(w.resolve(template, spec))
				if launched := w.launch(w.request(template, 1)); len(launched.Instances) != 1 {
					w.Errorf("%s: template %s gave %+v", file, template.ID, launched)
				}
			}
		})
	}
}
