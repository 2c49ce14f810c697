package sim

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebroker-project/ebroker/templates"
)

// simulate runs a test on a cloud in virtual time.
func simulate(t *testing.T, k Knobs, test func(t *testing.T, c *Cloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := NewCloud(k)
		defer c.Close()
		test(t, c)
	})
}

func create(t *testing.T, c *Cloud, r Request) []Machine {
	t.Helper()
	made, short := c.Create(r)
	if short != "" {
		t.Fatalf("the launch fell short: %s", short)
	}
	return made
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

var slow = Knobs{StartDelay: 10 * time.Second, EndDelay: 10 * time.Second}

func TestLives(t *testing.T) {
	for name, c := range map[string]struct {
		request Request
		failure Cause
		// event comes 15 s after the launch. The states are those just after it,
		// and every 10 s from then.
		event  func(c *Cloud, id string) bool
		states []State
		cause  Cause
	}{
		"terminated": {event: (*Cloud).Terminate, states: []State{Ending, Gone}, cause: Terminated},
		"deleted":    {event: (*Cloud).Delete, states: []State{Ending, Gone}, cause: Deleted},
		"shut down":  {event: (*Cloud).Stop, states: []State{Stopping, Stopped, Stopped}, cause: ShutDown},
		"terminated while stopping": {
			event:  func(c *Cloud, id string) bool { return c.Stop(id) && c.Terminate(id) && c.Stop(id) },
			states: []State{Ending, Gone}, cause: ShutDown,
		},
		"pre-empted after notice": {
			event:  func(c *Cloud, id string) bool { return c.Preempt(id, 15*time.Second) },
			states: []State{Running, Running, Ending, Gone}, cause: Preempted,
		},
		"pre-empted and kept": {
			request: Request{StopsOnPreempt: true},
			event:   func(c *Cloud, id string) bool { return c.Preempt(id, 0) },
			states:  []State{Stopping, Stopped}, cause: Preempted,
		},
		"failed":            {failure: Broken, event: (*Cloud).Stop, states: []State{Failed, Failed}, cause: Broken},
		"failed, and ended": {request: Request{EndsOnFailure: true}, failure: SoldOut, event: (*Cloud).Terminate, states: []State{Ending, Gone}, cause: SoldOut},
		"impaired":          {event: (*Cloud).Impair, states: []State{Running, Running}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, slow, func(t *testing.T, cloud *Cloud) {
				if c.failure != "" {
					cloud.DieWhileStarting(1, c.failure)
				}
				c.request.Count = 2
				made := create(t, cloud, c.request)
				m := made[0]
				equal(t, "the first state", m.State, Starting)
				time.Sleep(15 * time.Second)
				equal(t, "the machine is known", c.event(cloud, m.ID), true)
				equal(t, "another ID is known", c.event(cloud, "nobody"), false)
				for i, want := range c.states {
					m, _ = cloud.Machine(m.ID)
					equal(t, fmt.Sprint("state ", i), m.State, want)
					time.Sleep(10 * time.Second)
				}
				equal(t, "the cause", m.Cause, c.cause)
				other, _ := cloud.Machine(made[1].ID)
				equal(t, "the other machine", other.State, Running)
			})
		})
	}
}

func TestChangesKeepTheirTimesHoweverLateWeLook(t *testing.T) {
	simulate(t, slow, func(t *testing.T, c *Cloud) {
		began, id := time.Now(), create(t, c, Request{Count: 1})[0].ID
		c.Preempt(id, time.Minute)
		c.SetConsole(id, "booted")
		c.ScheduleMaintenance(id, began)
		time.Sleep(GoneFor + 69*time.Second)
		m, _ := c.Machine(id)
		equal(t, "gone after", m.ChangedAt.Sub(began), 70*time.Second)
		equal(t, "the notice", m.ReclaimAt.Sub(m.NoticedAt), time.Minute)
		equal(t, "console and maintenance", m.Console == "booted" && m.MaintenanceAt.Equal(began), true)
		equal(t, "live machines", len(c.Live()), 0)
		time.Sleep(time.Second)
		equal(t, "machines remembered", len(c.Machines(nil)), 0)
		equal(t, "machines ever made", c.Created(), 1)
	})
}

func TestCallbacksComeOnTimeAndInOrder(t *testing.T) {
	simulate(t, slow, func(t *testing.T, c *Cloud) {
		began := time.Now()
		events := make(chan string, 10)
		note := func(m Machine) { events <- fmt.Sprint(time.Since(began), " ", m.Name, " ", m.State) }
		c.OnGone(note)
		c.OnRunning(func(m Machine) {
			note(m)
			c.Preempt(m.ID, time.Minute)
		})
		c.Terminate(create(t, c, Request{Names: []string{"never ran", "a", "b"}})[0].ID)
		time.Sleep(time.Hour)
		create(t, c, Request{Names: []string{"too late"}})
		c.Close()
		time.Sleep(time.Hour)
		for _, want := range []string{"10s a running", "10s b running", "1m10s a ending", "1m10s b ending"} {
			equal(t, "the event", <-events, want)
		}
		equal(t, "further events", len(events), 0)
	})
}

func TestNamesAndAddressesAreReusedOnceGone(t *testing.T) {
	simulate(t, slow, func(t *testing.T, c *Cloud) {
		c.SetFirstAddress(netip.MustParseAddr("10.1.0.255"))
		first, short := c.Create(Request{Names: []string{"a", "b", "a"}})
		equal(t, "a name given twice", fmt.Sprint(len(first), short, first[1].Address), "2name taken10.1.1.0")
		c.Terminate(first[0].ID)
		_, short = c.Create(Request{Names: []string{"a"}})
		equal(t, "the name of a machine that is ending", short, NameTaken)
		time.Sleep(slow.EndDelay)
		create(t, c, Request{Names: []string{"a"}, Identify: func(m *Machine) { m.ID = fmt.Sprint("i-", m.Serial) }})
		heir, _ := c.Named("a")
		equal(t, "the heir", heir.ID+" "+heir.Address, "i-3 "+first[0].Address)
	})
}

func TestLeftoversOutliveTheirMachine(t *testing.T) {
	simulate(t, Knobs{}, func(t *testing.T, c *Cloud) {
		disk, nic := Leftover{"disk", "d"}, Leftover{"interface", "n"}
		id := create(t, c, Request{Count: 1, Leaves: []Leftover{disk}})[0].ID
		c.AddLeftover(nic)
		equal(t, "the disk of a live machine is removed", c.RemoveLeftover(disk), false)
		c.Terminate(id)
		c.Terminate(id)
		equal(t, "the interface is removed", c.RemoveLeftover(nic), true)
		equal(t, "only the disk is left", slices.Equal(c.Leftovers(), []Leftover{disk}), true)
	})
}

func TestShortages(t *testing.T) {
	type pool = templates.Pool
	large := Request{Pool: pool{Location: "subnet-1", Type: "large"}, Zone: "a", VCPUs: 4, Count: 5}
	for name, c := range map[string]struct {
		arrange       func(*Cloud)
		least         int
		failsLate     bool
		made, running int
		cause         Cause
	}{
		"some to be had":  {arrange: func(c *Cloud) { c.SetCapacity(pool{Type: "large"}, 3) }, least: 3, made: 3, running: 3, cause: SoldOut},
		"below the least": {arrange: func(c *Cloud) { c.SetCapacity(pool{}, 3) }, least: 4, cause: SoldOut},
		"failing late":    {arrange: func(c *Cloud) { c.SetCapacity(pool{}, 3) }, failsLate: true, made: 5, running: 3},
		"by zone":         {arrange: func(c *Cloud) { c.SellOut(pool{Location: "a"}) }, cause: SoldOut},
		"another market":  {arrange: func(c *Cloud) { c.SellOut(pool{Market: templates.Spot}); c.SetQuota(templates.Spot, 0) }, made: 5, running: 5},
		"full subnet":     {arrange: func(c *Cloud) { c.FillSubnet("subnet-1") }, failsLate: true, cause: SubnetFull},
		"another subnet":  {arrange: func(c *Cloud) { c.FillSubnet("subnet-2") }, made: 5, running: 5},
		"not offered":     {arrange: func(c *Cloud) { c.Withdraw(pool{Type: "large"}) }, cause: Unoffered},
		"quota":           {arrange: func(c *Cloud) { c.SetQuota(templates.OnDemand, 11); c.SetCapacity(pool{}, 3) }, made: 2, running: 2, cause: OverQuota},
		"restocked":       {arrange: func(c *Cloud) { c.SellOut(large.Pool); c.Restock(pool{Type: "large"}) }, made: 5, running: 5},
	} {
		t.Run(name, func(t *testing.T) {
			cloud, r := NewCloud(Knobs{}), large
			c.arrange(cloud)
			r.Min, r.FailsLate = c.least, c.failsLate
			made, cause := cloud.Create(r)
			equal(t, "made", len(made), c.made)
			equal(t, "running", len(cloud.Machines(func(m *Machine) bool { return m.State == Running })), c.running)
			equal(t, "the cause", cause, c.cause)
			equal(t, "offered", cloud.Offered(r.Pool, r.Zone), c.cause != Unoffered)
		})
	}
}

func TestCapacityAndQuotaReturnOnlyWhenGone(t *testing.T) {
	simulate(t, slow, func(t *testing.T, c *Cloud) {
		c.SetCapacity(templates.Pool{}, 2)
		r := Request{VCPUs: 4, Count: 3, FailsLate: true}
		want := func(room, used int) {
			t.Helper()
			got, _ := c.Room(r)
			equal(t, "room", got, room)
			_, got = c.Quota(templates.OnDemand)
			equal(t, "vCPUs used", got, used)
		}
		for _, m := range create(t, c, r) {
			c.Terminate(m.ID)
		}
		want(0, 8)
		time.Sleep(slow.EndDelay)
		want(2, 0)
	})
}
