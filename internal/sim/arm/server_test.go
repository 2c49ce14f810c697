package arm_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/internal/sim/arm"
	"github.com/ebroker-project/ebroker/templates"
)

const (
	allVMs = "/subscriptions/s/providers/Microsoft.Compute/virtualMachines"
	vms    = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/"

	// plainVM sets no delete option and no eviction policy.
	plainVM = `{"location": "anywhere", "tags": {}, "properties": {
		"hardwareProfile": {"vmSize": "Unheard_of"},
		"storageProfile": {"imageReference": {"id": "/images/node"}},
		"osProfile": {"computerName": "host", "adminUsername": "ops", "adminPassword": "p", "customData": ""},
		"networkProfile": {"networkApiVersion": "2022-11-01", "networkInterfaceConfigurations": [{"name": "nic", "properties": {
			"ipConfigurations": [{"properties": {"subnet": {"id": "/subnets/a"}, "publicIPAddressConfiguration": {"name": "ip"}}}]}}]}}}`
)

func changed(old, replacement string) string { return strings.Replace(plainVM, old, replacement, 1) }

// client speaks plain HTTP, so that what the provider never sends is tried too.
type client struct {
	*testing.T
	cloud  *sim.Cloud
	server *arm.Server
	header http.Header
}

func simulate(t *testing.T, knobs sim.Knobs, play func(c *client)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := sim.NewCloud(knobs)
		c := &client{t, cloud, arm.New(cloud), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
		var token struct {
			Access string `json:"access_token"`
		}
		reply := c.do("POST", "/"+arm.Tenant+"/oauth2/v2.0/token", "client_id="+arm.Client+"&client_secret="+arm.Secret)
		if err := json.Unmarshal(reply.Body.Bytes(), &token); err != nil {
			t.Fatal(err)
		}
		c.header = http.Header{"Authorization": {"Bearer " + token.Access}}
		play(c)
	})
}

func (c *client) do(method, target, body string) *httptest.ResponseRecorder {
	if !strings.Contains(target, "?") {
		target += "?api-version=1"
	}
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header = c.header
	c.server.ServeHTTP(w, r)
	return w
}

func (c *client) want(reply *httptest.ResponseRecorder, status int, text string) {
	c.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		c.Errorf("the reply is %d %.300s, want %d with %s", reply.Code, reply.Body, status, text)
	}
}

func TestWhatIsNotMarkedOutlivesItsVM(t *testing.T) {
	simulate(t, sim.Knobs{}, func(c *client) {
		c.server.SetDataDisks("node", 2)
		c.want(c.do("PUT", vms+"a", plainVM), 201, `"provisioningState":"Creating"`)
		c.want(c.do("DELETE", vms+"A", ""), 202, "")
		want := []sim.Leftover{{Kind: "disk", Name: "a_OsDisk"}, {Kind: "disk", Name: "a_lun_2"}, {Kind: "interface", Name: "nic"}, {Kind: "address", Name: "ip"}}
		if got := c.cloud.Leftovers(); !slices.Equal(got, want) {
			c.Errorf("left over are %v, want %v", got, want)
		}
	})
}

func TestARepeatedPUT(t *testing.T) {
	simulate(t, sim.Knobs{}, func(c *client) {
		c.do("PUT", vms+"a", plainVM)
		first := c.cloud.Live()[0].ID
		c.want(c.do("PUT", vms+"a", changed(`"tags": {}`, `"tags": {"k": "v"}`)), 200, `"tags":{"k":"v"}`)
		c.want(c.do("PUT", vms+"a", changed(`"customData": ""`, `"customData": "eA=="`)), 409, "PropertyChangeNotAllowed")
		c.header.Set("If-None-Match", "*")
		c.want(c.do("PUT", vms+"a", plainVM), 412, "PreconditionFailed")

		c.do("DELETE", vms+"a", "")
		c.want(c.do("PUT", vms+"a", plainVM), 201, "")
		if c.cloud.Created() != 2 || c.cloud.Live()[0].ID == first {
			c.Errorf("%d VMs were made, want a second, with a new vmId, after the deletion", c.cloud.Created())
		}
	})
}

func TestNameAndSerialDoNotRunTogetherInAVMID(t *testing.T) {
	simulate(t, sim.Knobs{}, func(c *client) {
		// The first is "vm11" and 1, and the last "vm1" and 11.
		for n := 11; n > 0; n-- {
			c.do("PUT", fmt.Sprint(vms, "vm", n), plainVM)
		}
		if n := len(c.cloud.Live()); n != 11 {
			c.Errorf("11 VMs have %d IDs", n)
		}
	})
}

func TestAFailedAllocationComesInsideA200(t *testing.T) {
	simulate(t, sim.Knobs{StartDelay: time.Minute}, func(c *client) {
		c.cloud.SellOut(templates.Pool{})
		operation := c.do("PUT", vms+"a", plainVM).Header().Get("Azure-AsyncOperation")
		c.want(c.do("GET", operation, ""), 200, "InProgress")
		time.Sleep(time.Minute)
		c.want(c.do("GET", operation, ""), 200, `{"status":"Failed","error":{"code":"AllocationFailed"`)
		c.want(c.do("GET", vms+"a", ""), 200, `"provisioningState":"Failed"`)
	})
}

func TestASpotVMIsOnlyDeallocatedUnlessItSaysOtherwise(t *testing.T) {
	simulate(t, sim.Knobs{}, func(c *client) {
		c.do("PUT", vms+"a", changed(`"hardwareProfile"`, `"priority": "Spot", "hardwareProfile"`))
		c.cloud.Preempt(c.cloud.Live()[0].ID, 0)
		c.want(c.do("GET", allVMs+"?api-version=1&statusOnly=true", ""), 200, "PowerState/deallocated")
	})
}

func TestAYoungVMIsDeniedEvenToADelete(t *testing.T) {
	simulate(t, sim.Knobs{VisibilityLag: time.Minute}, func(c *client) {
		c.do("PUT", vms+"a", plainVM)
		c.want(c.do("GET", vms+"a", ""), 404, "ResourceNotFound")
		c.want(c.do("GET", allVMs, ""), 200, `{"value":[]}`)
		c.want(c.do("DELETE", vms+"a", ""), 204, "")
		time.Sleep(time.Minute)
		c.want(c.do("GET", allVMs, ""), 200, `/resourceGroups/G/`)
	})
}

func TestRefusals(t *testing.T) {
	tags := func(list string) string { return changed(`"tags": {}`, `"tags": {`+list+`}`) }
	var many []string
	for i := range 51 {
		many = append(many, fmt.Sprintf(`"t%d": ""`, i))
	}
	simulate(t, sim.Knobs{}, func(c *client) {
		for body, want := range map[string]string{
			"{":                            "InvalidRequestContent",
			"{}":                           "LocationRequired",
			tags(strings.Join(many, ",")):  "TooManyTags",
			tags(`"a/b": ""`):              "InvalidTagNameCharacters",
			tags(`"a": "", "A": ""`):       "DuplicateTagName",
			changed(`"host"`, `"my_host"`): "host name",
			changed(`"ops"`, `"root"`):     "admin user",
			tags(`"a": "` + strings.Repeat("v", 257) + `"`):                                                      "InvalidTagValueLength",
			changed(`"customData": "`, `"customData": "`+base64.StdEncoding.EncodeToString(make([]byte, 65536))): "Custom data",
		} {
			c.want(c.do("PUT", vms+"a", body), 400, want)
		}
		c.want(c.do("PUT", vms+strings.Repeat("a", 65), plainVM), 400, "VM name")
		time.Sleep(time.Hour)
		c.want(c.do("PUT", vms+"a", plainVM), 401, "ExpiredAuthenticationToken")
		if n := c.cloud.Created(); n > 0 {
			c.Errorf("%d VMs were made", n)
		}
	})
}

func TestRateLimits(t *testing.T) {
	each := func(i int) string { return fmt.Sprint(vms, "vm", i) }
	same := func(int) string { return vms + "a" }
	for _, c := range []struct {
		method string
		target func(int) string
		pause  time.Duration
		quirks arm.Quirks
		passes int
		code   string
	}{
		{method: "PUT", target: each, passes: 200, code: "SubscriptionRequestsThrottled"},
		{method: "DELETE", target: each, passes: 200, code: "SubscriptionRequestsThrottled"},
		{method: "GET", target: each, passes: 250, code: "SubscriptionRequestsThrottled"},
		{method: "DELETE", target: same, passes: 12, code: "TooManyRequests"},
		{method: "GET", target: same, passes: 36, code: "TooManyRequests"},
		// 10 a second, against 900 and a refill of 5.
		{method: "GET", target: func(int) string { return allVMs }, pause: 100 * time.Millisecond, passes: 1799, code: "TooManyRequests"},
		{method: "DELETE", target: each, pause: 100 * time.Millisecond, quirks: arm.Quirks{CountImpliedWrites: true}, passes: 1000, code: "TooManyRequests"},
	} {
		simulate(t, sim.Knobs{RateLimits: true}, func(cl *client) {
			cl.server.SetQuirks(c.quirks)
			for i := range c.passes {
				if cl.do(c.method, c.target(i), plainVM).Code == http.StatusTooManyRequests {
					cl.Fatalf("%s %s is throttled after %d calls, want %d", c.method, c.target(i), i, c.passes)
				}
				time.Sleep(c.pause)
			}
			reply := cl.do(c.method, c.target(c.passes), plainVM)
			cl.want(reply, http.StatusTooManyRequests, c.code)
			if reply.Header().Get("Retry-After") == "" {
				cl.Error("the refusal asks for no wait")
			}
		})
	}
}

func TestConfigNeedsHTTPS(t *testing.T) {
	if _, err := arm.Config("http://127.0.0.1:1", t.TempDir()); err == nil {
		t.Error("a plain URL is accepted, though no sign-in could use it")
	}
}
