package ec2

import (
	"encoding/base64"
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/templates"
)

// These tests pin the traps that a correct provider never falls into, and so
// never shows to be there.

type answer struct {
	status int
	Code   string   `xml:"Errors>Error>Code"`
	IDs    []string `xml:"instancesSet>item>instanceId"`
	Listed []string `xml:"reservationSet>item>instancesSet>item>instanceId"`
	Inside []string `xml:"errorSet>item>errorCode"`
}

type fixture struct {
	*testing.T
	*Server
}

func newFixture(t *testing.T, k sim.Knobs) fixture { return fixture{t, New(sim.NewCloud(k))} }

func (f fixture) call(body string) answer {
	f.Helper()
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+AccessKeyID+"/20260101/eu-west-1/ec2/aws4_request")
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	a := answer{status: w.Code}
	if err := xml.Unmarshal(w.Body.Bytes(), &a); err != nil {
		f.Fatal(err)
	}
	return a
}

func (f fixture) want(body, code string) answer {
	f.Helper()
	a := f.call(body)
	if a.Code != code {
		f.Fatalf("%.200s gave the code %q, want %q", body, a.Code, code)
	}
	return a
}

func (f fixture) wantLive(n int) {
	f.Helper()
	if live := len(f.cloud.Live()); live != n {
		f.Fatalf("%d machines are live, want %d", live, n)
	}
}

const (
	run       = "Action=RunInstances&ImageId=ami-1&MinCount=1&MaxCount="
	terminate = "Action=TerminateInstances&InstanceId.1="
	fleet     = "Action=CreateFleet&Type=instant&TargetCapacitySpecification.TotalTargetCapacity=2" +
		"&LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateId=lt-1"
)

func TestATokenHoldsInOneZone(t *testing.T) {
	f := newFixture(t, sim.Knobs{})
	const inA = "&ClientToken=t&SubnetId=a"
	first := f.want(run+"1"+inA, "")
	f.want(run+"1"+inA, "")
	f.want(run+"2"+inA, "IdempotentParameterMismatch")
	f.wantLive(1)
	f.want(run+"1&ClientToken=t&SubnetId=b", "")
	f.wantLive(2)
	f.want(terminate+first.IDs[0], "")
	f.want(run+"1"+inA, "IdempotentInstanceTerminated")
}

func TestAYoungOrUnknownIDRefusesTheWholeCall(t *testing.T) {
	f := newFixture(t, sim.Knobs{})
	old := f.want(run+"1", "").IDs[0]
	f.cloud.Tune(func(k *sim.Knobs) { k.VisibilityLag = time.Hour })
	young := f.want(run+"1", "").IDs[0]
	f.want(terminate+old+"&InstanceId.2="+young, "InvalidInstanceID.NotFound")
	f.want("Action=DescribeInstances&InstanceId.1="+young, "InvalidInstanceID.NotFound")
	f.wantLive(2)
}

func TestShortages(t *testing.T) {
	f := newFixture(t, sim.Knobs{})
	f.cloud.SetCapacity(templates.Pool{}, 3)
	f.want(run+"5", "")
	f.wantLive(3)
	if a := f.want(run+"1", "InsufficientInstanceCapacity"); a.status != http.StatusInternalServerError {
		t.Errorf("the status is %d, want 500", a.status)
	}
	if a := f.want(fleet, ""); a.status != http.StatusOK || len(a.Inside) != 1 {
		t.Errorf("a fleet gave %+v, want its error inside a 200", a)
	}
}

func TestBuckets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, sim.Knobs{RateLimits: true})
		for range 5 {
			f.want(run+"190", "")
		}
		f.want(run+"1", "RequestLimitExceeded")
		time.Sleep(5 * time.Second)
		f.want(run+"61", "RequestLimitExceeded")
		f.want(run+"60", "")
	})
}

func TestAFilterHasWildcards(t *testing.T) {
	f := newFixture(t, sim.Knobs{})
	f.want(run+"1&TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=k&TagSpecification.1.Tag.1.Value=lab2", "")
	for value, want := range map[string]int{"lab*": 1, "lab": 0, "l.b2": 0} {
		if a := f.want("Action=DescribeInstances&Filter.1.Name=tag:k&Filter.1.Value.1="+value, ""); len(a.Listed) != want {
			t.Errorf("%q matches %q, want %d", value, a.Listed, want)
		}
	}
}

func TestAVolumeOutlivesItsInstanceUnlessTold(t *testing.T) {
	f := newFixture(t, sim.Knobs{})
	f.KeepVolumes("ami-1", "/dev/sdb")
	f.want(terminate+f.want(run+"1", "").IDs[0], "")
	if left := f.cloud.Leftovers(); len(left) != 1 {
		t.Errorf("the leftovers are %v, want one disk", left)
	}
}

func TestRequestsThatEC2Refuses(t *testing.T) {
	const tag, override = run + "1&TagSpecification.1.Tag.1.", "&LaunchTemplateConfigs.1.Overrides."
	f := newFixture(t, sim.Knobs{})
	for body, code := range map[string]string{
		tag + "Key=aws:x": codeBadValue,
		tag + "Key=" + strings.Repeat("k", maxTagKey+1): codeBadValue,
		run + "1&UserData=plain+text":                   "InvalidUserData.Malformed",
		run + "1&UserData=" + url.QueryEscape(base64.StdEncoding.EncodeToString(make([]byte, maxUserData+1))): codeBadValue,
		run + "1&ClientToken=" + strings.Repeat("t", maxToken+1):                                              codeBadValue,
		run + "1&SubnetId=a&NetworkInterface.1.DeviceIndex=0":                                                 codeBadCombination,
		fleet + override + "1.SubnetId=a" + override + "2.SubnetId=a":                                         "InvalidFleetConfig",
		fleet + "&OnDemandOptions.MinTargetCapacity=2":                                                        codeBadCombination,
		"Action=DescribeInstances&MaxResults=1001":                                                            codeBadValue,
		"Action=DescribeInstances&MaxResults=5&InstanceId.1=i-01234567":                                       codeBadCombination,
	} {
		f.want(body, code)
	}
	f.wantLive(0)
}
