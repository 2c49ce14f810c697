package config

import (
	"regexp"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// readHosts reads lsb.hosts, and the hosts of lsf.cluster.<cluster>.
func (l *loader) readHosts() {
	for _, r := range l.members.records("Host") {
		l.LSF.Hosts = append(l.LSF.Hosts, lsfmodel.Host{
			Name: r.value("HOSTNAME").value, Place: l.placeOf(r.place),
			Model: strings.TrimPrefix(r.value("MODEL").value, "!"), Type: strings.TrimPrefix(r.value("TYPE").value, "!"),
			Server: r.value("SERVER").value != "0", Resources: lsfconf.List(r.value("RESOURCES").value),
		})
	}
	known := len(l.problems)
	f := l.readSections(l.batchFiles["lsb.hosts"], ofLSF)
	l.readHostGroups(f, lsfmodel.PlainGroup, "GROUP_NAME", "GROUP_MEMBER")
	l.readHostGroups(f, lsfmodel.Partition, "HPART_NAME", "HOSTS")
	l.readHostGroups(f, lsfmodel.ComputeUnit, "NAME", "MEMBER")
	l.LSF.HostGroupsLost = len(l.problems) > known
	for _, r := range f.records("Host") {
		rule := lsfmodel.HostRule{Place: l.placeOf(r.place), SlotsPerUser: r.value("JL/U").count()}
		rule.Slots, rule.SlotPerCPU = r.value("MXJ").slots()
		rule.Window, rule.Floors = strings.Trim(r.value("DISPATCH_WINDOW").value, "() "), r.floors()
		for _, e := range r.list("HOST_NAME") {
			rule.Name = e.Name
			l.LSF.HostRules = append(l.LSF.HostRules, rule)
		}
	}
}

func (l *loader) readHostGroups(f sectionFile, kind lsfmodel.GroupKind, nameKey, membersKey string) {
	for _, r := range f.records(string(kind)) {
		if name, ok := r.name(nameKey); ok {
			l.LSF.HostGroups = append(l.LSF.HostGroups, lsfmodel.HostGroup{Name: name, Place: l.placeOf(r.place), Kind: kind, Members: r.list(membersKey)})
		}
	}
}

// readResources reads the declarations of lsf.shared, and where each is mapped.
func (l *loader) readResources() {
	for _, r := range l.shared.records("Resource") {
		kind := strings.ToLower(r.value("TYPE").value)
		if kind == "" {
			kind = "boolean"
		}
		l.LSF.Resources = append(l.LSF.Resources, lsfmodel.Resource{
			Name: r.value("RESOURCENAME").value, Place: l.placeOf(r.place), Type: kind,
			Interval:   r.value("INTERVAL").duration(time.Second, 0),
			Increasing: r.value("INCREASING").isOn(),
			Consumable: r.value("CONSUMABLE").flag(kind == "numeric"),
		})
	}
	for _, r := range l.members.records("ResourceMap") {
		if resource := l.LSF.Resource(r.value("RESOURCENAME").value); resource != nil {
			resource.MappedAt = l.placeOf(r.place)
			resource.Locations = append(resource.Locations, r.value("LOCATION").locations()...)
		}
	}
}

var location = regexp.MustCompile(`(?:([^\s@\[\]]+)\s*@\s*)?\[((?:[^][]|\[[^][]*\])+)\]`)

// locations reads "5@[hostA hostB] [others]".
func (s setting) locations() []lsfmodel.Location {
	var all []lsfmodel.Location
	for _, m := range location.FindAllStringSubmatch(s.value, -1) {
		if hosts := lsfmodel.ParseList(m[2]); len(hosts) > 0 {
			all = append(all, lsfmodel.Location{Value: m[1], Hosts: hosts})
		}
	}
	if len(all) == 0 {
		s.warnf("%s is %.60q; write hosts in brackets, as in (5@[all])", s.key, s.value)
	}
	return all
}
