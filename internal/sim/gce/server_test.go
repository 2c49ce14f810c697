package gce

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// client speaks to a server without the SDK, so that it can say what the SDK cannot.
type client struct {
	*testing.T
	*Server
	token string
}

func serve(t *testing.T, k sim.Knobs, play func(c client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := New(sim.NewCloud(k))
		s.tokens["good"] = time.Now().Add(1000 * time.Hour)
		play(client{t, s, "good"})
	})
}

// want makes a call such as "GET regions/r", and checks the status and a part of the reply.
func (c client) want(call, body string, status int, part string) string {
	c.Helper()
	verb, path, _ := strings.Cut(call, " ")
	r, w := httptest.NewRequest(verb, apiPath+"projects/p/"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+c.token)
	c.ServeHTTP(w, r)
	var tree any
	_ = json.Unmarshal(w.Body.Bytes(), &tree)
	reply, _ := json.Marshal(tree) // with sorted keys and no spaces
	if w.Code != status || !strings.Contains(string(reply), part) {
		c.Errorf("%s gave %d %.600s, want %d with %s", call, w.Code, reply, status, part)
	}
	return string(reply)
}

const (
	launch    = "POST zones/us-east1-b/instances/bulkInsert"
	list      = "GET aggregated/instances"
	requestID = "?requestId=11111111-1111-4111-8111-111111111111"
)

// bulk asks for instances of the given names. top and props are further members, each with its comma.
func bulk(top, props string, names ...string) string {
	return fmt.Sprintf(`{%s "count": %d, "perInstanceProperties": {"%s": {}}, "instanceProperties": {%s "machineType": "n2-standard-2",
		"disks": [{"boot": true, "initializeParams": {"sourceImage": "i"}}], "networkInterfaces": [{}]}}`,
		top, len(names), strings.Join(names, `": {}, "`), props)
}

func TestLaunchesThatGoogleWouldRefuse(t *testing.T) {
	for body, part := range map[string]string{
		bulk(`"dryRun": true,`, "", "a"):                                                                       `unknown field \"dryRun\"`,
		bulk("", `"scheduling": {"spot": true},`, "a"):                                                         `unknown field \"spot\"`,
		bulk("", `"canIpForward": "perhaps",`, "a"):                                                            "invalid value for bool",
		bulk(`"minCount": 2,`, "", "a"):                                                                        "minCount",
		bulk("", "", "Upper"):                                                                                  "resource.name",
		bulk("", `"labels": {"team": "R&D"},`, "a"):                                                            "resource.labels",
		bulk("", `"labels": {"9": ""},`, "a"):                                                                  "resource.labels",
		bulk("", `"resourcePolicies": ["regions/r/x/y"],`, "a"):                                                "not a URL",
		bulk("", `"guestAccelerators": [{}],`, "a"):                                                            "live migration",
		bulk("", `"metadata": {"items": [{"key": "a b"}]},`, "a"):                                              "metadata.items.key",
		bulk(`"locationPolicy": {"targetShape": "ANY"},`, "", "a"):                                             "regional requests only",
		bulk("", `"description": "`+strings.Repeat("x", 2049)+`",`, "a"):                                       "resource.description",
		bulk("", `"metadata": {"items": [{"key": "a", "value": "`+strings.Repeat("x", 256<<10+1)+`"}]},`, "a"): "metadata.items.value",
	} {
		serve(t, sim.Knobs{}, func(c client) {
			c.want(launch, body, http.StatusBadRequest, part)
			if c.cloud.Created() > 0 {
				c.Errorf("a launch refused for %s made an instance", part)
			}
		})
	}
}

func TestQueriesThatGoogleWouldRefuse(t *testing.T) {
	serve(t, sim.Knobs{}, func(c client) {
		c.want(launch+"?requestId=00000000-0000-0000-0000-000000000000", bulk("", "", "a"), http.StatusBadRequest, "requestId")
		c.want(list+"?returnEverything=true", "", http.StatusBadRequest, "returnEverything")
		c.want(list+"?filter=colour%3Dred", "", http.StatusBadRequest, "filter")
		c.want(list+"?fields=items/*/instances(colour)", "", http.StatusBadRequest, "Invalid field selection colour")
		c.want(list+"?fields=items/*/instances(id", "", http.StatusBadRequest, "not closed")
		c.token = "forged"
		c.want(list, "", http.StatusUnauthorized, "authError")
	})
}

func TestFieldsTrimAReply(t *testing.T) {
	serve(t, sim.Knobs{}, func(c client) {
		c.want(launch, bulk("", "", "a"), http.StatusOK, "RUNNING")
		c.want(list+"?fields=items/*/instances(name,networkInterfaces/networkIP),kind", "", http.StatusOK,
			`"zones/us-east1-b":{"instances":[{"name":"a","networkInterfaces":[{"networkIP":"10.0.0.4"}]}]}},"kind":"compute#instanceAggregatedList"}`)
	})
}

func TestRequestIDsAreKeptPerZoneForAnHour(t *testing.T) {
	serve(t, sim.Knobs{}, func(c client) {
		c.cloud.Inject(sim.Fault{Op: sim.OpLaunch, Class: providers.Transient, Times: 1})
		c.want(launch+requestID, bulk("", "", "a"), http.StatusServiceUnavailable, "backendError")
		c.want(launch+requestID, bulk("", "", "a"), http.StatusOK, `"name":"operation-1"`)
		c.want(launch+requestID, bulk("", "", "b"), http.StatusOK, `"name":"operation-1"`)
		c.want("POST zones/us-east1-c/instances/bulkInsert"+requestID, bulk("", "", "c"), http.StatusOK, "us-east1-c")
		time.Sleep(keepOperations + time.Second)
		c.want(launch+requestID, bulk("", "", "a"), http.StatusConflict, "alreadyExists")
		if got := c.cloud.Created(); got != 2 {
			c.Errorf("%d instances were made, want a and c", got)
		}
	})
}

func TestShortLaunchShowsItsCauseOnlyInItsMembers(t *testing.T) {
	serve(t, sim.Knobs{}, func(c client) {
		c.cloud.SetCapacity(templates.Pool{}, 1)
		c.want(launch, bulk("", "", "a", "b"), http.StatusServiceUnavailable, "insufficientCapacity") // minCount defaults to count.
		c.want(launch, bulk(`"minCount": 1,`, "", "a", "b"), http.StatusOK, "RUNNING")
		op := c.want("GET zones/us-east1-b/operations/operation-1", "", http.StatusOK, `"createdVmCount":1,"failedToCreateVmCount":1,"status":"DONE"`)
		if strings.Contains(op, "error") {
			c.Errorf("the operation shows an error: %s", op)
		}
		c.want("GET aggregated/operations?filter=operationType%3Dinsert", "", http.StatusOK, "ZONE_RESOURCE_POOL_EXHAUSTED")
	})
}

func TestRollbackHappensUnwatched(t *testing.T) {
	serve(t, sim.Knobs{StartDelay: time.Minute}, func(c client) {
		c.FailLate(true)
		c.cloud.SetCapacity(templates.Pool{}, 1)
		c.want(launch, bulk("", "", "a", "b"), http.StatusOK, "RUNNING")
		c.want(list, "", http.StatusOK, "STAGING")
		time.Sleep(time.Minute + time.Second)
		if live := c.cloud.Live(); len(live) > 0 {
			c.Errorf("%d instances outlived the rollback", len(live))
		}
		c.want("GET zones/us-east1-b/operations/operation-1", "", http.StatusOK, "VM_MIN_COUNT_NOT_REACHED")
	})
}

func TestDefaultsThatCostMoney(t *testing.T) {
	serve(t, sim.Knobs{}, func(c client) {
		c.want(launch, bulk("", `"scheduling": {"provisioningModel": "SPOT"},`, "a"), http.StatusOK, "RUNNING")
		c.cloud.Preempt(c.cloud.Live()[0].ID, 0)
		c.want("GET zones/us-east1-b/instances/a", "", http.StatusOK, "TERMINATED")
		c.want("DELETE zones/us-east1-b/instances/a", "", http.StatusOK, "delete")
		c.want("DELETE zones/us-east1-b/instances/a", "", http.StatusNotFound, "notFound")
		if left := c.cloud.Leftovers(); len(left) != 1 {
			c.Errorf("the leftovers are %v, want the disk without autoDelete", left)
		}
	})
}

func TestRateLimits(t *testing.T) {
	serve(t, sim.Knobs{RateLimits: true, StartDelay: time.Minute}, func(c client) {
		time.Sleep(59 * time.Second)
		for range CallsPerMinute {
			c.want("GET zones/us-east1-b/instances/a", "", http.StatusNotFound, "notFound")
		}
		c.want("GET regions/us-east1", "", http.StatusForbidden, "rateLimitExceeded")
		c.want("GET regions/us-west1", "", http.StatusOK, "N2_CPUS")
		time.Sleep(time.Second)
		c.want("GET regions/us-east1", "", http.StatusOK, "N2_CPUS")

		for i := range maxBulkOperations {
			c.want(launch, bulk("", "", fmt.Sprint("a", i)), http.StatusOK, "RUNNING")
		}
		c.want(launch, bulk("", "", "b"), http.StatusForbidden, "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED")
		time.Sleep(time.Minute)
		c.want(launch, bulk("", "", "b"), http.StatusOK, "RUNNING")
		if got := c.cloud.Throttled(sim.OpAny); got != 2 {
			c.Errorf("%d calls are counted as throttled, want 2", got)
		}
	})
}

func TestSignInChecksTheAssertion(t *testing.T) {
	sign := func(scope string, life time.Duration) string {
		claims := jwt.MapClaims{"scope": "https://www.googleapis.com/auth/" + scope, "exp": time.Now().Add(life).Unix()}
		assertion, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(accountKey())
		if err != nil {
			t.Fatal(err)
		}
		return assertion
	}
	good, other := sign("compute", time.Hour), sign("drive", time.Hour)
	for assertion, want := range map[string]string{
		good:                        "access_token",
		other:                       "invalid_scope",
		sign("compute", -time.Hour): "invalid_grant",
		good[:strings.LastIndex(good, ".")] + other[strings.LastIndex(other, "."):]: "invalid_grant",
	} {
		form := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
		r, w := httptest.NewRequest(http.MethodPost, tokenPath, strings.NewReader(form.Encode())), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		New(sim.NewCloud(sim.Knobs{})).ServeHTTP(w, r)
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("the reply is %s, want %s", w.Body, want)
		}
	}
}
