package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

// rcStatus is the RC_STATUS of each state of a host.
var rcStatus = map[string]string{
	"launching": "Launching",
	"booting":   "Booting",
	"allocated": "Allocated",
	"draining":  "Draining",
	"returning": "Deallocated_Sent",
	"done":      "Done",
}

// Hosts prints all of the cluster's hosts, as `bhosts -rc` does. Where wide is
// set, a status is the scheduler's own word.
func (c Console) Hosts(ctx context.Context, wide bool, names ...string) error {
	hosts, err := c.namedHosts(ctx, names)
	if err != nil {
		return err
	}
	return show(c, hosts, func(p *page, hosts api.Hosts) {
		t := table.New("HOST_NAME", "STATUS", "JL/U", "MAX", "NJOBS", "RUN", "SSUSP", "USUSP", "RSV",
			"RC_STATUS", "PROV_STATUS", "UPDATED_AT", "INSTANCE_ID")
		for _, h := range hosts.Static {
			t.Add(words(append(loadCells(h.Name, h.Load, wide), "", "", "", ""))...)
		}
		for _, h := range hosts.Borrowed {
			t.Add(words(append(loadCells(h.Name, h.Load, wide),
				cmp.Or(rcStatus[h.State], h.State), h.ProviderStatus, stamp(h.UpdatedAt), h.InstanceID))...)
		}
		p.table(t)
	})
}

// BorrowedHosts prints the borrowed hosts alone, as `bhosts -rconly` does.
func (c Console) BorrowedHosts(ctx context.Context, names ...string) error {
	hosts, err := c.namedHosts(ctx, names)
	if err != nil {
		return err
	}
	return show(c, api.Hosts{Origin: hosts.Origin, Borrowed: hosts.Borrowed}, func(p *page, hosts api.Hosts) {
		t := table.New("PUB_DNS_NAME", "PUB_IP_ADDRESS", "PRIV_DNS_NAME", "PRIV_IP_ADDRESS", "RC_STATUS", "PROV_STATUS",
			"TAG", "UPDATED_AT", "INSTANCE_ID", "PROVIDER", "TEMPLATE", "CLOSED_BECAUSE")
		for _, h := range hosts.Borrowed {
			t.Add(words([]string{
				h.PublicName, h.PublicAddress, h.Name, h.Address, cmp.Or(rcStatus[h.State], h.State), h.ProviderStatus,
				h.Account, stamp(h.UpdatedAt), h.InstanceID, h.Provider, h.TemplateID, h.ClosedBecause,
			})...)
		}
		p.table(t)
	})
}

// loadCells are the columns of a plain bhosts, which counts slots and not jobs.
// An observation does not tell suspended and reserved slots from running ones.
func loadCells(name string, l api.Load, wide bool) []string {
	used := when(l.Status != "", strconv.Itoa(l.UsedSlots))
	return []string{name, status(l, wide), "", when(l.Slots > 0, strconv.Itoa(l.Slots)), used, used, "", "", ""}
}

func status(l api.Load, wide bool) string {
	switch {
	case wide && l.Detail != "":
		return l.Detail
	case strings.HasPrefix(l.Detail, "closed_"): // to LSF a full host is closed
		return "closed"
	case l.Status == "unavailable":
		return "unavail"
	}
	return l.Status
}

// words makes each cell one word, for the scripts that split bhosts's lines.
func words(cells []string) []string {
	for i, cell := range cells {
		cells[i] = strings.Join(strings.Fields(cell), "_")
	}
	return cells
}

// namedHosts gives the hosts that match any of the names, addresses or instance IDs.
// With no names it gives all.
func (c Console) namedHosts(ctx context.Context, names []string) (api.Hosts, error) {
	hosts, err := c.Daemon.Hosts(ctx)
	if err != nil || len(names) == 0 {
		return hosts, err
	}
	found := map[string]bool{}
	unnamed := func(name string, others ...string) bool {
		short, _, _ := strings.Cut(name, ".")
		fits := slices.DeleteFunc(append(others, name, short), func(label string) bool { return !slices.Contains(names, label) })
		for _, label := range fits {
			found[label] = true
		}
		return len(fits) == 0
	}
	hosts.Static = slices.DeleteFunc(hosts.Static, func(h api.StaticHost) bool { return unnamed(h.Name) })
	hosts.Borrowed = slices.DeleteFunc(hosts.Borrowed, func(h api.Host) bool { return unnamed(h.Name, h.Address, h.InstanceID) })
	for _, name := range names {
		if !found[name] {
			return hosts, fmt.Errorf("there is no host %q", name)
		}
	}
	return hosts, nil
}
