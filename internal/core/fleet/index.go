package fleet

import (
	"net/netip"
	"slices"
	"strings"
)

// index finds hosts by what a scheduler calls them.
type index struct {
	// byID holds IDs and Refs, in lower case.
	byID map[string]*host
	// byLabel holds addresses, and names without their domains. Both get
	// reused, so it gives candidates and not answers.
	byLabel map[string][]*host
}

func newIndex() index {
	return index{byID: map[string]*host{}, byLabel: map[string][]*host{}}
}

func (x index) add(h *host) {
	for _, id := range h.ids() {
		x.byID[id] = h
	}
	for _, l := range h.labels() {
		x.byLabel[l] = append(x.byLabel[l], h)
	}
}

// remove must precede any change to what the host is called.
func (x index) remove(h *host) {
	for _, id := range h.ids() {
		if x.byID[id] == h {
			delete(x.byID, id)
		}
	}
	for _, l := range h.labels() {
		x.byLabel[l] = slices.DeleteFunc(x.byLabel[l], func(other *host) bool { return other == h })
		if len(x.byLabel[l]) == 0 {
			delete(x.byLabel, l)
		}
	}
}

func (x index) withID(id string) *host { return x.byID[strings.ToLower(id)] }

func (x index) labelled(name string) []*host { return x.byLabel[shortName(name)] }

func (h *host) ids() []string {
	if h.Instance.Ref == "" {
		return []string{strings.ToLower(h.Instance.ID)}
	}
	return []string{strings.ToLower(h.Instance.ID), strings.ToLower(h.Instance.Ref)}
}

func (h *host) labels() (labels []string) {
	for _, name := range []string{h.Name, h.Instance.Name, h.Instance.Address} {
		if l := shortName(name); l != "" && !slices.Contains(labels, l) {
			labels = append(labels, l)
		}
	}
	return labels
}

// shortName is a name in lower case without its domain. An address stays whole.
func shortName(name string) string {
	short, _, dotted := strings.Cut(name, ".")
	if dotted && short != "" && short[0] <= '9' {
		if _, err := netip.ParseAddr(name); err == nil {
			return name
		}
	}
	return strings.ToLower(short)
}

// sameName reports whether two names are one host's: equal once the site's
// domains are stripped, or one the other without its domain.
func (f *Fleet) sameName(a, b string) bool {
	a, b = f.stripDomain(a), f.stripDomain(b)
	return a != "" && b != "" &&
		(strings.EqualFold(a, b) || strings.EqualFold(a, shortName(b)) || strings.EqualFold(shortName(a), b))
}

func (f *Fleet) stripDomain(name string) string {
	for _, d := range f.cfg.Naming.StripDomains {
		if n := len(name) - len(d); n > 0 && strings.EqualFold(name[n:], d) {
			return name[:n]
		}
	}
	return name
}

// expectedName is what a host will be called when it joins.
func (f *Fleet) expectedName(h *host) string {
	if prefix := f.cfg.Naming.Prefix; prefix != "" {
		if h.Instance.Address == "" {
			return ""
		}
		return prefix + "-" + strings.NewReplacer(".", "-", ":", "-").Replace(h.Instance.Address)
	}
	return f.stripDomain(h.Instance.Name)
}

// namesakes are the other hosts that the scheduler could take this one for.
func (f *Fleet) namesakes(h *host) []*host {
	var others []*host
	for _, o := range f.index.labelled(h.Name) {
		if o != h && !o.Removed && f.sameName(o.Name, h.Name) {
			others = append(others, o)
		}
	}
	return others
}
