package config_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/templates"
)

func budgeted(budget string) files {
	return files{
		templatesFile:        templateWith(`"maxNumber": 4, "price": "0.5", ` + fourSlots),
		"policy_config.json": `{"Policies": [{"Name": "p", "Budget": ` + budget + `}]}`,
	}
}

func TestBudgets(t *testing.T) {
	equal(t, budgeted(`{"perhour": "10", "PerMonth": 0}`).load(t).Policies[0].Budget, config.Budget{PerHour: new(10.0), PerMonth: new(0.0)})
	checkEach(t, budgeted, map[string]string{
		`{"PerDay": -1}`:               "policy_config.json:1: error: …a budget cannot be negative",
		`{"PerDay": 1, "PerMonht": 9}`: `policy_config.json:1: error: …did you mean "PerMonth"`,
	})
	unpriced := budgeted(`{"PerDay": 1}`)
	unpriced[templatesFile] = templateWith(`"maxNumber": 4, ` + fourSlots)
	unpriced.load(t, "policy_config.json:1: error: …templates with no price")
}

func idling(keys string) files {
	return files{templatesFile: templateWith(`"maxNumber": 4, ` + fourSlots + ", " + keys)}
}

func TestIdling(t *testing.T) {
	equal(t, idling(`"idleTime": "90s", "minIdle": "2", "minIdleWindows": ["Sun 1-2"]`).load(t).Templates[0].Idling, templates.Idling{
		Time: new(90 * time.Second), Min: 2, Account: "default", Windows: []templates.Window{{Days: [7]bool{true}, Opens: 60, Closes: 120}},
	})
	checkEach(t, idling, map[string]string{
		`"minIdle": -1`: templatesFile + ":1: error: …minIdle",
		`"minIdle": 5`:  templatesFile + ":1: warning: …maxNumber allows only 4",
		`"minIdle": 1, "minIdleWindows": ["noon"]`: templatesFile + `:1: error: …"noon" is no day`,
		`"minIdleWindows": ["Mon"]`:                templatesFile + ":1: warning: …no effect without minIdle",
	})
}
