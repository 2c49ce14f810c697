package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
)

func TestDiff(t *testing.T) {
	before := files{
		"ebrokerd.conf":      "EBROKERD_QUEUES=a b all",
		"policy_config.json": policyWith(`"MaxNumber": 1`)["policy_config.json"],
	}.load(t)
	after := files{
		"ebrokerd.conf":      "EBROKERD_QUEUES=a:5 c\nLSB_RC_QUERY_INTERVAL=5\nEBROKERD_CLUSTER=one",
		"policy_config.json": policyWith(`"StepValue": "2:3", "Consumer": {"rcAccount": "x"}`)["policy_config.json"],
		configFile:           `{"REGION": "` + secret + `", "HTTPS_PROXY": "u:` + secret + `@p"}`,
		templatesFile: templateWith(`"maxNumber": 3, "price": 0.5, "vmType": "x", "userData": "key=` + secret + `", ` + fourSlots +
			`}, {"templateId": "tall", "maxNumber": 1, ` + fourSlots),
	}.load(t)
	equal(t, config.Diff(before, after), []string{
		"the cluster's name changed from unset to one, which takes effect at the next restart",
		"LSB_RC_QUERY_INTERVAL changed from 30s to 5s",
		"provider cloud: REGION changed; the proxy changed",
		"template cloud/small: maxNumber changed from 2 to 3; price changed from unset to 0.5; userData changed; vmType changed",
		"template cloud/tall was added",
		"queue a: the wait before borrowing changed",
		"queue c was added",
		"queue (every other) was removed",
		"queue b was removed",
		"policy p: MaxNumber changed from 1 to unset; StepValue changed from unset to 2:3m0s; Consumer changed",
	})
	equal(t, config.Diff(files{}.load(t), files{templatesFile: templateWith(fourSlots + `, "MAXNUMBER": "2" /* the same */`)}.load(t)), nil)
}

// A setting that is added to Config has to be added to Diff.
func TestDiffMissesNoSetting(t *testing.T) {
	zero := &config.Config{}
	for group := range reflect.TypeFor[config.Config]().Fields() {
		if group.Type.Kind() != reflect.Struct {
			continue
		}
		for field := range group.Type.Fields() {
			changed := &config.Config{}
			switch v := reflect.ValueOf(changed).Elem().FieldByIndex(group.Index).FieldByIndex(field.Index); v.Kind() {
			case reflect.Bool:
				v.SetBool(true)
			case reflect.String:
				v.SetString("x")
			case reflect.Slice:
				v.Set(reflect.ValueOf([]string{"x"}))
			default:
				v.SetInt(1)
			}
			changes := config.Diff(zero, changed)
			if len(changes) != 1 {
				t.Fatalf("%s.%s gives %q", group.Name, field.Name, changes)
			}
			fixed := group.Name == "Daemon" || group.Name == "Etcd" || field.Name == "Kind"
			if strings.Contains(changes[0], "restart") != fixed {
				t.Errorf("%q; it needs a restart: %v", changes[0], fixed)
			}
		}
	}
}
