package config_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

func policyWith(keys string) files {
	return files{"policy_config.json": `{"Policies": [{"Name": "p", ` + keys + `}]}`}
}

func TestPolicies(t *testing.T) {
	for keys, want := range map[string]config.Policy{
		`"MaxNumber": 0`:          {MaxNumber: new(0)},
		`"stepvalue": " 5 : 20 "`: {StepHosts: 5, StepTime: 20 * time.Minute},
		`"StepValue": "5:30s"`:    {StepHosts: 5, StepTime: 30 * time.Second},
		`"StepValue": 5`:          {StepHosts: 5, StepTime: 10 * time.Minute},
		`"MaxNumber": "7", "Consumer": {"rcAccount": ["a", "b"], "templateName": ["small", "ALL"], "provider": "cloud"}`: {
			MaxNumber: new(7), Accounts: config.Consumers{Names: []string{"a", "b"}}, Providers: config.Consumers{Names: []string{"cloud"}},
		},
		`"MaxNumber": 7, "Consumer": {"rcAccount": ["all"], "perRcAccount": ["a"], "perTemplateName": ["all"], "provider": [""], "perProvider": []}`: {
			MaxNumber: new(7), Accounts: config.Consumers{Names: []string{"a"}, Each: true}, Templates: config.Consumers{Each: true},
		},
	} {
		want.Name = "p"
		equal(t, policyWith(keys).load(t).Policies, []config.Policy{want})
	}
}

func TestProblemsOfPolicies(t *testing.T) {
	const bad, odd = "policy_config.json:1: error: ", "policy_config.json:1: warning: "
	checkEach(t, policyWith, map[string]string{
		`"MaxNumber": -1`:     bad + `policy "p": MaxNumber is -1`,
		`"StepValue": "0:5"`:  bad + "…must be from 1",
		`"StepValue": "5:0"`:  bad + "…StepValue is 0",
		`"StepValue": ":5"`:   bad + "…write hosts and minutes",
		`"StepValue": "5/10"`: bad + "…not a whole number",
		`"MaxNumber": 1, "Consumer": {"rcAcount": ["a"]}`:                   bad + `…did you mean "rcAccount"?`,
		`"MaxNumber": 1, "Consumer": {"rcAccount": "a", "perRcAccount": 1}`: bad + "…are both set",
		`"MaxNumber": 1}, {"Name": "p", "MaxNumber": 2`:                     bad + "…has the same Name",
		`"MaxNumber": 1}, {"MaxNumber": 2`:                                  bad + "Name is missing",
	})
	site := policyWith(`"MaxNumber": 1, "Consumer": {"templateName": "small"}`)
	site[templatesFile] = "{"
	site.load(t, templatesFile+":1: error: ")
	checkEach(t, inFile("policy_config.json"), map[string]string{
		`{"Optimizations": {}}`: odd + "Optimizations has no effect",
	})
}
