package aws

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/templates"
)

func FuzzCredentialsAreNeverQuoted(f *testing.F) {
	f.Add(ini("A"))
	f.Add(savedOnWindows(ini("A")))
	f.Add("[other]\naws_secret_access_key='" + secret + "' ; note\n[" + secret)
	for _, more := range []string{"", ",", `, "Expiration": 1e9`, `, "Expiration": "2000-01-01 00:20:00"`, `, "Expiration": "` + secret + `"`} {
		f.Add(keysJSON("A", more))
	}
	f.Fuzz(func(t *testing.T, text string) {
		keys, err := parsePrinted([]byte(text))
		if (err == nil) != keys.HasKeys() || err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives %+v, and the error %v", text, keys, err)
		}
	})
}

func FuzzOnlyTheDefaultProfileCounts(f *testing.F) {
	f.Add("a/b+c==", "aws_secret_access_key = other\naws_session_token = t")
	f.Add("[default]", "# default]\r\n=")
	f.Fuzz(func(t *testing.T, key, other string) {
		if key == "" || strings.ContainsFunc(key, unicode.IsSpace) || strings.ContainsAny(key, `"'`) || strings.Contains(other, "[") {
			return
		}
		profile := "[other]\n" + other + "\n"
		keys, err := parsePrinted([]byte(profile + strings.Replace(ini("A"), secret, key, 1) + profile))
		if err != nil || keys.AccessKeyID != "A" || keys.SecretAccessKey != key || keys.SessionToken != "" {
			t.Errorf("the key %q is read as %+v, with the error %v", key, keys, err)
		}
	})
}

func FuzzFleetFile(f *testing.F) {
	f.Add(weightedFleet)
	f.Add(savedOnWindows(weightedFleet))
	f.Add(`{"LaunchTemplateConfigs": [{"LaunchTemplateSpecification": {"LaunchTemplateName": "n", "Version": "$Latest"}}], "ValidFrom": 1,
		"SpotOptions": {"AllocationStrategy": "LOWEST-PRICE"}, "TagSpecifications": [{"ResourceType": "fleet", "Tags": [{"Key": "aws:a"}]}]}`)
	f.Add(`{"LaunchTemplateConfigs": [null, {"Overrides": [{"WeightedCapacity": 1e99, "Priority": "NaN"}, {"InstanceRequirements": {}}]}]}`)
	f.Add("null")
	f.Add("[]")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		s := site{t, dir}
		s.write("fleet.json", text)
		template, problems := s.readTemplate(fileFleet)
		if slices.ContainsFunc(problems, func(p string) bool { return !strings.HasPrefix(p, "warning") }) {
			return
		}
		var spec Spec
		if err := json.Unmarshal(template.Spec, &spec); err != nil || spec.Fleet == nil || len(spec.Fleet.Choices) == 0 || len(template.Pools) == 0 {
			t.Fatalf("a fleet with nothing to launch is accepted: %s (%v)", template.Spec, err)
		}
		seen := map[templates.Pool]bool{}
		for _, pool := range template.Pools {
			if seen[pool] || pool.Weight > maxWeight || template.Weighted != (pool.Weight > 0) {
				t.Errorf("the pools %+v are accepted", template.Pools)
			}
			seen[pool] = true
		}
	})
}

func FuzzATagIsReadBack(f *testing.F) {
	f.Add("größe 100%*")
	f.Add(strings.Repeat("x", maxTagValue))
	f.Add(strings.Repeat("x", maxTagValue-1) + "\xff")
	f.Fuzz(func(t *testing.T, value string) {
		var tags tagSet
		for _, p := range encodeTag("key", value) {
			tags = append(tags, types.Tag{Key: &p.Key, Value: &p.Value})
			if len(p.Value) > maxTagValue || strings.ContainsAny(p.Value, "*?") {
				t.Errorf("EC2 could not keep, or filter by, %q", p.Value)
			}
		}
		wantEqual(t, "the value", tags.value("key"), value)
		// Anybody may write a tag.
		if weight := (tagSet{{Key: new(tagWeights), Value: &value}}).weight("x"); weight < 0 {
			t.Errorf("%q gives the weight %d", value, weight)
		}
	})
}
