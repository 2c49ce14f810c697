package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/templates"
)

// Diff says what a reload changes, a sentence to a change. Of values that may
// hold a secret it gives only the names.
func Diff(before, after *Config) []string {
	var d diff
	d.settings(before.fixed(), after.fixed(), ", which takes effect at the next restart")
	d.settings(before.live(), after.live(), "")
	diffLists(&d, "provider", before.Providers, after.Providers, func(p *Provider) string { return p.Name }, providerChanges)
	diffLists(&d, "template", before.Templates, after.Templates, (*templates.Template).Name, templateChanges)
	diffLists(&d, "queue", before.allQueues(), after.allQueues(), func(q Queue) string { return q.Name }, queueChanges)
	diffLists(&d, "application", before.Applications, after.Applications, func(a Application) string { return a.Name }, applicationChanges)
	diffLists(&d, "policy", before.Policies, after.Policies, func(p Policy) string { return p.Name }, policyChanges)
	return d
}

// shown is a value that holds no secret, under the name that users know.
type shown struct {
	name  string
	value any
}

func (s shown) String() string {
	switch text := fmt.Sprint(s.value); text {
	case "", "[]":
		return "unset"
	default:
		return text
	}
}

func (c *Config) fixed() []shown {
	return []shown{
		{"the cluster's name", c.Cluster},
		{"the store's folder", c.Daemon.StateDir},
		{"EBROKERD_SOCKET", c.Daemon.Socket},
		{"EBROKERD_ADMIN_GROUP", c.Daemon.AdminGroup},
		{"EBROKERD_LISTEN", c.Daemon.Listen},
		{"EBROKERD_WEB_CONFIG_FILE", c.Daemon.WebConfigFile},
		{"EBROKERD_ETCD_ENDPOINTS", c.Etcd.Endpoints},
		{"the sign-in to etcd", strings.Fields(fmt.Sprintln(c.Etcd.CAFile, c.Etcd.CertFile, c.Etcd.KeyFile, c.Etcd.User, c.Etcd.PasswordFile))},
		{"EBROKERD_SCHEDULER", c.Scheduler.Kind},
	}
}

func (c *Config) live() []shown {
	t, m := c.Timing, c.MQTTSecurity
	return []shown{
		{"the list of MQTT brokers", c.MQTT.Brokers},
		{"EBROKERD_MQTT_TLS", m.TLS},
		{"the sign-in to MQTT", strings.Fields(fmt.Sprintln(m.CAFile, m.CertFile, m.KeyFile, m.User, m.PasswordFile))},
		{"LSB_RC_QUERY_INTERVAL", t.Query},
		{"LSB_RC_UPDATE_INTERVAL", unlessZero(t.Update)},
		{"LSB_RC_EXTERNAL_HOST_IDLE_TIME", t.Idle},
		{"LSB_RC_EXTERNAL_HOST_MAX_TTL", t.TTL},
		{"LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME", fmt.Sprint(t.AbnormalSoft, ":", t.AbnormalHard)},
		{"LSB_RC_REQUEUE_BUFFER", t.RequeueBuffer},
		{"LSB_RC_TEMPLATE_REQUEST_DELAY", t.RequestDelay},
		{"EBROKERD_HOST_CLEAN_DELAY", t.CleanDelay},
		{"EBROKERD_DISPATCH_TIME", t.Dispatch},
		{"EBROKERD_LEDGER_TIME", t.Ledger},
		{"UserDefinedScriptPath", c.PolicyScript},
		{"LSB_RC_MAX_INSTANCES_PER_TEMPLATE", unlessZero(c.Limits.PerTemplate)},
		{"RC_MAX_REQUESTS", unlessZero(c.Limits.PerEvaluation)},
		{"LSB_SLURM_BESTFIT", c.Limits.BestFit},
		{"ENABLE_RC_ACCOUNT_REQUEST_BY_USER", c.Accounts.ByUser},
		{"DEFAULT_RC_ACCOUNT_PER_PROJECT", c.Accounts.PerProject},
		{"LSF_UNIT_FOR_LIMITS", c.Reservations.Unit},
		{"LSF_ENABLE_TMP_UNIT", c.Reservations.TmpUnit},
		{"RESOURCE_RESERVE_PER_TASK", c.Reservations.PerTask},
		{"LSF_STRIP_DOMAIN", c.Naming.StripDomains},
		{"EBROKERD_HOST_PREFIX", c.Naming.Prefix},
		{"EBROKERD_HOSTS_FILE", c.Naming.HostsFile},
		{"EBROKERD_SCHEDULER_SCRIPT", c.Scheduler.Script},
		{"EBROKERD_SCHEDULER_TIMEOUT", c.Scheduler.Timeout},
		{"LSB_RLA_TIMEOUT", c.Scheduler.SlurmTimeout},
		{"LSB_RLA_UPDATE", c.Scheduler.SlurmUpdate},
		{"LSB_RC_MQTT_ERROR_LIMIT", c.MQTT.ErrorLimit},
	}
}

func unlessZero[T comparable](v T) string {
	if v == *new(T) {
		return ""
	}
	return fmt.Sprint(v)
}

func unlessNil[T any](v *T) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(*v)
}

func (c *Config) allQueues() []Queue {
	if c.OtherQueues == nil {
		return c.Queues
	}
	other := *c.OtherQueues
	other.Name = "(every other)"
	return append(slices.Clip(c.Queues), other)
}

type diff []string

func (d *diff) addf(format string, args ...any) {
	*d = append(*d, problem.Printable(fmt.Sprintf(format, args...)))
}

func (d *diff) settings(before, after []shown, note string) {
	for i, was := range before {
		if now := after[i]; was.String() != now.String() {
			d.addf("%s changed from %s to %s%s", was.name, was, now, note)
		}
	}
}

// hidden notes a change without its values.
func (d *diff) hidden(name string, before, after any) {
	if !reflect.DeepEqual(before, after) {
		d.addf("%s changed", name)
	}
}

// keys notes which keys of a provider's own changed.
func (d *diff) keys(before, after any) {
	split := func(v any) (keys map[string]json.RawMessage) {
		if data, err := json.Marshal(v); err != nil || json.Unmarshal(data, &keys) != nil || keys == nil {
			return map[string]json.RawMessage{}
		}
		return keys
	}
	was, now := split(before), split(after)
	both := maps.Clone(was)
	maps.Copy(both, now)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		d.hidden(key, was[key], now[key])
	}
}

func diffLists[T any](d *diff, kind string, before, after []T, name func(T) string, changes func(before, after T) diff) {
	left := map[string]T{}
	for _, was := range before {
		left[name(was)] = was
	}
	for _, now := range after {
		if was, ok := left[name(now)]; !ok {
			d.addf("%s %s was added", kind, name(now))
		} else if found := changes(was, now); len(found) > 0 {
			d.addf("%s %s: %s", kind, name(now), strings.Join(found, "; "))
		}
		delete(left, name(now))
	}
	for _, gone := range slices.Sorted(maps.Keys(left)) {
		d.addf("%s %s was removed", kind, gone)
	}
}

// changesOf compares two values by what show tells of each.
func changesOf[T any](before, after T, show func(T) []shown) (d diff) {
	d.settings(show(before), show(after), "")
	return d
}

func providerChanges(before, after *Provider) diff {
	d := changesOf(before, after, func(p *Provider) []shown {
		return []shown{
			{"type", p.Type},
			{"provHostTimeOut", p.HostTimeout},
			{"billingPeriod", unlessZero(p.BillingPeriod)},
			{"preProvPath", p.Hooks.Before},
			{"postProvPath", p.Hooks.After},
			{"provTimeOut", unlessZero(p.Hooks.Timeout)},
		}
	})
	d.keys(before.Settings, after.Settings)
	d.hidden("the proxy", before.Proxy, after.Proxy)
	return d
}

func templateChanges(before, after *templates.Template) diff {
	d := changesOf(before, after, func(t *templates.Template) []shown {
		return []shown{
			{"maxNumber", t.MaxNumber},
			{"priority", t.Priority},
			{"price", unlessNil(t.Price)},
			{"idleTime", unlessNil(t.Idling.Time)},
			{"minIdle", t.Idling.Min},
			{"minIdleAccount", t.Idling.Account},
		}
	})
	d.hidden("minIdleWindows", before.Idling.Windows, after.Idling.Windows)
	d.hidden("attributes", before.Attributes, after.Attributes)
	d.hidden("instanceTags", before.Tags, after.Tags)
	d.hidden("userData", before.UserData, after.UserData)
	d.hidden(bootFile, before.BootScript, after.BootScript)
	d.keys(before.Spec, after.Spec)
	switch {
	case before.Unusable == after.Unusable:
	case after.Unusable == "":
		d.addf("it can now be launched")
	default:
		d.addf("it cannot be launched: %s", after.Unusable)
	}
	return d
}

func queueChanges(before, after Queue) diff {
	d := changesOf(before, after, func(q Queue) []shown {
		return []shown{
			{"RC_HOSTS", q.Hosts},
			{"RC_ACCOUNT", q.Account},
			{"RES_REQ", q.ResReq},
			{"RC_RECLAIM_ACTION", q.Reclaim},
			{"SNDJOBS_TO", q.SendTo},
			{"RCVJOBS_FROM", q.ReceiveFrom},
		}
	})
	d.hidden("the wait before borrowing", before.Thresholds, after.Thresholds)
	return d
}

func applicationChanges(before, after Application) diff {
	return changesOf(before, after, func(a Application) []shown {
		return []shown{{"RC_ACCOUNT", a.Account}, {"RES_REQ", a.ResReq}, {"RC_RECLAIM_ACTION", a.Reclaim}}
	})
}

func policyChanges(before, after Policy) diff {
	d := changesOf(before, after, func(p Policy) []shown {
		step := ""
		if p.StepTime != 0 {
			step = fmt.Sprint(p.StepHosts, ":", p.StepTime)
		}
		return []shown{
			{"MaxNumber", unlessNil(p.MaxNumber)},
			{"StepValue", step},
			{"the budget PerHour", unlessNil(p.Budget.PerHour)},
			{"the budget PerDay", unlessNil(p.Budget.PerDay)},
			{"the budget PerMonth", unlessNil(p.Budget.PerMonth)},
		}
	})
	d.hidden("Consumer", []Consumers{before.Accounts, before.Templates, before.Providers}, []Consumers{after.Accounts, after.Templates, after.Providers})
	return d
}
