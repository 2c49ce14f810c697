package scheduler_test

import (
	"testing"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

func TestATargetIsFoundByItsName(t *testing.T) {
	hosts := []scheduler.Host{
		{Name: "a.east", InstanceID: "i-1"},
		{Name: "a.west", InstanceID: "i-1"},
		{Name: "b.site"},
		{Name: "c.site", InstanceID: "i-2", Address: "10.0.0.3"},
		{Name: "d.site", Address: "10.0.0.4"},
	}
	var d scheduler.Directory
	for i, h := range hosts {
		d.Add(i, h.Name, h.Address, h.InstanceID)
	}
	for _, tc := range []struct{ name, address, id, want string }{
		{"A.West", "", "i-2", "a.west"},
		{"a", "", "i-1", ""},
		{"b.cloud", "10.0.0.2", "i-2", "b.site"},
		{"c", "", "i-3", "c.site"},
		{"c.cloud", "", "I-2", "c.site"},
		{"c.cloud", "10.0.0.3", "i-3", "c.site"},
		{"c.cloud", "", "i-3", ""},
		{"d.cloud", "10.0.0.9", "i-4", ""},
		{"e", "10.0.0.3", "i-2", ""},
	} {
		got := ""
		if i, found := d.Find(scheduler.Target{Name: tc.name, Address: tc.address, InstanceID: tc.id}); found {
			got = hosts[i].Name
		}
		if got != tc.want {
			t.Errorf("%+v finds %q", tc, got)
		}
	}
}

func TestAnEntryThatHasPassedToAnotherInstanceIsSpared(t *testing.T) {
	var d scheduler.Directory
	d.Add(0, "n1", "", "i-new")
	for listed, want := range map[string]bool{"i-old": false, "I-NEW": true, "": true} {
		if _, found := d.Find(scheduler.Target{Name: "n1", InstanceID: "i-old", ListedID: listed}); found != want {
			t.Errorf("having been listed as %q, it is found: %v", listed, found)
		}
	}
}
