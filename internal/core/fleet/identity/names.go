package identity

import (
	"net/netip"
	"strings"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/providers"
)

// Naming is how a site names its hosts.
type Naming config.Naming

// Same reports whether two names are one host's: equal once the site's domains
// are stripped, or one the other without its domain.
func (n *Naming) Same(a, b string) bool {
	a, b = n.strip(a), n.strip(b)
	if a == "" || b == "" {
		return false
	}
	return strings.EqualFold(a, b) || strings.EqualFold(a, label(b)) || strings.EqualFold(label(a), b)
}

// Expected is what an instance will be called when it joins, or "" if that is not known yet.
func (n *Naming) Expected(in *providers.Instance) string {
	switch {
	case n.Prefix == "":
		return n.strip(in.Name)
	case in.Address == "":
		return ""
	}
	return n.Prefix + "-" + dashes.Replace(in.Address)
}

var dashes = strings.NewReplacer(".", "-", ":", "-")

func (n *Naming) strip(name string) string {
	for _, domain := range n.StripDomains {
		if end := len(name) - len(domain); end > 0 && strings.EqualFold(name[end:], domain) {
			return name[:end]
		}
	}
	return name
}

// label is a name in lower case without its domain. An address stays whole.
func label(name string) string {
	first, _, dotted := strings.Cut(name, ".")
	if dotted && first != "" && first[0] <= '9' {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
	}
	return strings.ToLower(first)
}
