package sim

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// front is the least of front ends: a call makes a machine unless it is refused.
type front struct {
	cloud *Cloud
	call  Call
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.cloud.Serve(w, r, f.call, func(w http.ResponseWriter, a Answer) {
		if a.Class != "" {
			fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(a.Class, a.Code, a.Limit, a.RetryAfter)), " "))
			return
		}
		if !a.Pretend {
			f.cloud.Create(Request{Count: 1})
		}
		fmt.Fprint(w, "ok")
	})
}

func get(ctx context.Context, through http.RoundTripper, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := through.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// serveCalls gives a test a function that makes a call, and gives up after a minute.
func serveCalls(t *testing.T, k Knobs, test func(t *testing.T, c *Cloud, call func(Call) string)) {
	t.Helper()
	simulate(t, k, func(t *testing.T, c *Cloud) {
		n := NewNetwork()
		defer n.Close()
		test(t, c, func(call Call) string {
			n.Handle("cloud.test", &front{c, call})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			reply, err := get(ctx, n.Transport(), "https://cloud.test/")
			if err != nil {
				return "no reply"
			}
			return reply
		})
	})
}

var launch = Call{Op: OpLaunch, Action: "Run", Page: 1}

func TestFaults(t *testing.T) {
	for name, c := range map[string]struct {
		fault   Fault
		replies string
		made    int
	}{
		"every call":     {Fault{Class: providers.Auth}, "auth 0s|auth 0s|auth 0s", 0},
		"only a second":  {Fault{Class: providers.Throttle, Code: "Slow", RetryAfter: time.Second, Skip: 1, Times: 1}, "ok|throttle Slow 1s|ok", 2},
		"another kind":   {Fault{Op: OpList, Class: providers.Auth}, "ok|ok|ok", 3},
		"another action": {Fault{Action: "Fleet", Class: providers.Auth}, "ok|ok|ok", 3},
		"another page":   {Fault{Page: 2, Class: providers.Auth}, "ok|ok|ok", 3},
		"pretending":     {Fault{Op: OpLaunch, Action: "Run", Page: 1, Pretend: true}, "ok|ok|ok", 0},
		// On a connection that has been used, net/http would repeat a GET that got no byte back.
		"lost reply": {Fault{LoseReply: true, Skip: 1, Times: 1}, "ok|no reply|ok", 3},
		"hang":       {Fault{Hang: true, Times: 2}, "no reply|no reply|ok", 1},
	} {
		t.Run(name, func(t *testing.T) {
			serveCalls(t, Knobs{}, func(t *testing.T, cloud *Cloud, call func(Call) string) {
				mend := cloud.Inject(c.fault)
				equal(t, "the replies", call(launch)+"|"+call(launch)+"|"+call(launch), c.replies)
				equal(t, "machines made", cloud.Created(), c.made)
				equal(t, "calls", [3]int{cloud.Calls(OpLaunch), cloud.CallsTo("Run"), cloud.Calls(OpList)}, [3]int{3, 3, 0})
				equal(t, "calls throttled", cloud.Throttled(OpAny), strings.Count(c.replies, "throttle"))
				mend()
				mend()
				equal(t, "the reply once mended", call(launch), "ok")
			})
		})
	}
}

func TestClearingReleasesAHungCall(t *testing.T) {
	serveCalls(t, Knobs{}, func(t *testing.T, c *Cloud, call func(Call) string) {
		c.Inject(Fault{Hang: true})
		began := time.Now()
		time.AfterFunc(time.Second, c.ClearFaults)
		equal(t, "the reply", call(launch), "no reply")
		equal(t, "the wait", time.Since(began), time.Second)
	})
}

func TestSlowCallTakesEffectAfterItsClientHasLeft(t *testing.T) {
	serveCalls(t, Knobs{Latency: 90 * time.Second}, func(t *testing.T, c *Cloud, call func(Call) string) {
		equal(t, "the reply", call(launch), "no reply")
		equal(t, "machines made by then", c.Created(), 0)
		time.Sleep(30 * time.Second)
		synctest.Wait()
		equal(t, "machines made later", c.Created(), 1)
	})
}

func TestBuckets(t *testing.T) {
	serveCalls(t, Knobs{RateLimits: true}, func(t *testing.T, c *Cloud, call func(Call) string) {
		calls, machines := Bucket("calls", 2, 1), Bucket("machines", 10, 2)
		run := func(n int) string { return call(Call{Op: OpLaunch, Limits: []Limit{calls, machines.Times(n)}}) }
		equal(t, "a burst", run(8), "ok")
		equal(t, "beyond it", run(5), "throttle machines 1.5s")
		equal(t, "calls left after a refusal", c.Remaining(calls), 1)
		equal(t, "the rest", run(2), "ok")
		equal(t, "the longer of two waits", run(1), "throttle calls 1s")
		time.Sleep(time.Second)
		equal(t, "after that wait", run(2), "ok")
		time.Sleep(time.Hour)
		equal(t, "machines after a rest", c.Remaining(machines), 10)
		equal(t, "calls throttled", c.Throttled(OpLaunch), 2)

		c.ResetCounts()
		c.Tune(func(k *Knobs) { k.RateLimits = false })
		equal(t, "with limits off", run(100), "ok")
		c.CountThrottled(launch)
		equal(t, "the counts", [2]int{c.Calls(OpAny), c.Throttled(OpAny)}, [2]int{1, 1})
	})
}

func TestWindowStartsAfreshOnTheMinute(t *testing.T) {
	simulate(t, Knobs{RateLimits: true}, func(t *testing.T, c *Cloud) {
		window := Window("writes", 2, time.Minute)
		wait := func() time.Duration {
			refusal, _ := c.Allow(launch, window)
			return refusal.RetryAfter
		}
		time.Sleep(50 * time.Second)
		equal(t, "the waits", [3]time.Duration{wait(), wait(), wait()}, [3]time.Duration{0, 0, 10 * time.Second})
		time.Sleep(10 * time.Second)
		equal(t, "the waits a window later", [3]time.Duration{wait(), wait(), wait()}, [3]time.Duration{0, 0, time.Minute})
	})
}

func TestClientThatPacesItselfExactlyIsNeverRefused(t *testing.T) {
	simulate(t, Knobs{RateLimits: true}, func(t *testing.T, c *Cloud) {
		for i := range 5000 {
			c.Allow(launch, Bucket("shared", 1, 500.0/60), Bucket(fmt.Sprint("machine ", i), 12, 1))
			time.Sleep(time.Minute / 500)
		}
		equal(t, "calls throttled", c.Throttled(OpAny), 0)
		equal(t, "the limits of idle machines are forgotten", len(c.meters.byName) < 100, true)
	})
}
