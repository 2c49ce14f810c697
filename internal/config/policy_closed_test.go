package config_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
)

const (
	policyFile    = "policy_config.json"
	policyError   = policyFile + ":1: error: "
	policyWarning = policyFile + ":1: warning: "
	onePolicy     = `{"Policies": [{"Name": "p", "MaxNumber": 1}]}`
	verifQueue    = "Begin Queue\nQUEUE_NAME=q\nRC_HOSTS=all\nRC_ACCOUNT=verif\nEnd Queue"
)

func TestNoLimitOfAPolicyVanishes(t *testing.T) {
	site := func(keys string) files {
		f := policyWith(keys)
		f[templatesFile], f["lsb.queues"] = templateWith(`"maxNumber": 4, "price": 1, `+fourSlots), verifQueue
		return f
	}
	const capped = `"StepValue": 1, `
	checkEach(t, site, map[string]string{
		``:                                     policyError + "…limits nothing",
		`"MaxNumbr": 3`:                        policyError + `…did you mean "MaxNumber"?`,
		`"Budget": {"Daily": 3}`:               policyError + `…unknown key "Daily"; the keys here are PerHour, PerDay, PerMonth`,
		capped + `"Max": "three"`:              policyError + `…unknown key "Max"`,
		capped + `"Ceiling": "3"`:              policyError + `…unknown key "Ceiling"`,
		capped + `"PerDay": 3`:                 policyError + "…PerDay belongs in a policy's Budget",
		capped + `"rcAccount": "verif"`:        policyError + "…belongs in a policy's Consumer",
		capped + `"Consumer": {"team": "a"}`:   policyError + `…unknown key "team"`,
		capped + `"Consumer": "verif"`:         policyError + "…want an object",
		capped + `"MaxNumber": null`:           policyError + "…MaxNumber is empty",
		capped + `"MaxNumber": " "`:            policyError + "…MaxNumber is empty",
		capped + `"MaxNumber": true`:           policyError + "…not a whole number",
		capped + `"MaxNumber": [3]`:            policyError + "…want a single value",
		capped + `"MaxNumber": {{ n }}`:        policyError + "…unfilled placeholder",
		capped + `"stepvalue": 9`:              policyError + "…duplicate key",
		capped + `"Budget": null`:              policyError + "…Budget is empty",
		capped + `"Budget": {}`:                policyError + "…Budget is empty",
		capped + `"Budget": 3`:                 policyError + "…want an object",
		`"Budget": {"PerDay": "${DAY}"}`:       policyError + "…unfilled placeholder",
		`"Budget": {"PerDay": 1,"PerHour":""}`: policyError + "…PerHour is empty",

		capped + `"Consumer": {"rcAccount": ["Verif"]}`:               policyError + `…"Verif" differs from "verif" only in letter case`,
		capped + `"Consumer": {"perRcAccount": ["DEFAULT"]}`:          policyError + "…only in letter case",
		capped + `"Consumer": {"templateName": ["small", "Small"]}`:   policyError + "…only in letter case",
		capped + `"Consumer": {"perProvider": ["Cloud"]}`:             policyError + "…only in letter case",
		capped + `"Consumer": {"rcAccount": ["verfi"]}`:               policyError + `…did you mean "verif"?`,
		capped + `"Consumer": {"rcAccount": "all."}`:                  policyError + `…only looks like "all"`,
		capped + `"Consumer": {"rcAccount": "\uff56erif"}`:            policyError + `…only looks like "verif"`,
		capped + `"Consumer": {"rcAccount": "verif, sta"}`:            policyError + "…is not one name",
		capped + `"Consumer": {"rcAccount": "<account>"}`:             policyError + "…unfilled placeholder",
		capped + `"Consumer": {"rcAccount": ["verif", null]}`:         policyError + "…has an empty name",
		capped + `"Consumer": {"templateName": ["smal"]}`:             policyError + `…did you mean "small"?`,
		capped + `"Consumer": {"provider": ["far"]}`:                  policyError + `…there is no provider "far"`,
		capped + `"Consumer": {"templateName": ["small", "retired"]}`: policyWarning + `…there is no template "retired"`,
		capped + `"Consumer": {"rcAccount": ["guests"]}`:              policyWarning + `…there is no account "guests"`,
		capped + `"Owner": "Ann"`:                                     policyWarning + `…"Owner"; it has no effect`,
		capped + `"Note": "3 is enough"`:                              policyWarning + `…"Note"; it has no effect`,
	})
}

func TestNoPolicyFileIsPassedOver(t *testing.T) {
	checkEach(t, inFile(policyFile), map[string]string{
		``:                                    policyError + "the file is empty",
		`{}`:                                  policyError + "…limits nothing",
		`{"Policies": null}`:                  policyError + "Policies is empty",
		`{"Policies": [null]}`:                policyError + "a policy must be an object",
		`{"Policy": [{"MaxNumber": 1}]}`:      policyError + `unknown key "Policy"`,
		`{"MaxNumber": 1, "Policies": []}`:    policyError + "MaxNumber belongs in a policy",
		`{"Script": "a.py", "Policies": []}`:  policyError + `unknown key "Script"`,
		`{"UserDefinedScriptPath": "<path>"}`: policyError + "…unfilled placeholder",
		`{"UserDefinedScriptPath": null}`:     policyError + "UserDefinedScriptPath is empty",
		`{"Policies": []}`:                    policyWarning + "…limits nothing",
	})
	for _, name := range []string{"Policy_Config.json", "policies.json", "polcy_config.json", "policy_config.json.txt", "resource_connector/" + policyFile} {
		files{name: onePolicy}.load(t, name+": error: this file's limits are not read")
	}
	files{"example_policy_config.json": onePolicy, policyFile + ".bak": onePolicy, "policy.json": `{"Statement": []}`}.load(t)
	files{policyFile: onePolicy, "policies.json": onePolicy}.load(t)
}

func TestAPolicyScriptThatCannotBeRunIsNotLeftOut(t *testing.T) {
	site := files{policyFile: `{"UserDefinedScriptPath": "policy.py"}`}
	dir := site.site(t)
	script := filepath.Join(dir, "policy.py")
	for range 2 {
		cfg, problems := config.Load(dir, site.options())
		checkProblems(t, problems, policyWarning+"…no host is bought")
		equal(t, cfg.PolicyScript, script)
		if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnAccountSharesItsLimitInAnyLetterCase(t *testing.T) {
	for _, consumer := range []string{`"rcAccount": "Verif"`, `"perRcAccount": ["Verif", "sta"]`, `"perRcAccount": "all"`} {
		p := policyWith(`"MaxNumber": 1, "Consumer": {` + consumer + `}`).load(t).Policies[0]
		want, _ := p.Share(config.Consumer{Account: "Verif"})
		if got, covered := p.Share(config.Consumer{Account: "VERIF"}); !covered || got != want {
			t.Errorf("with %s, VERIF has the share %+v (%v), and Verif has %+v", consumer, got, covered, want)
		}
	}
}

func TestNoLimitOfTheSettingsVanishes(t *testing.T) {
	checkEach(t, inFile("lsf.conf"), map[string]string{
		"EBROKERD_STATE_DIR={{ dir }}":              "lsf.conf:1: error: …unfilled placeholder",
		"EBROKERD_WEB_CONF_FILE=web.yml":            "lsf.conf:1: error: unknown key",
		"RC_MAX_REQUEST=3":                          `lsf.conf:1: error: …did you mean "RC_MAX_REQUESTS"?`,
		"LSB_RC_MAX_REQUESTS=3":                     `lsf.conf:1: error: …did you mean "RC_MAX_REQUESTS"?`,
		"LSB_RC_MAX_INSTANCE_PER_TEMPLATE=3":        "lsf.conf:1: error: unknown key",
		"LSB_RC_MAX_INSTANCES_PER_TEMPLATE={{ n }}": "lsf.conf:1: error: …unfilled placeholder",
		"LSB_RC_EXTERNAL_HOST_MAXTTL=3":             "lsf.conf:1: error: unknown key",
	})
	files{"lsb.queues": "Begin Queue\nQUEUE_NAME=q\nRC_HOSTS=all\nRC_ACOUNT=verif\nEnd Queue"}.load(t, "lsb.queues:4: error: …RC_ACCOUNT")
}
