package slurm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// Slurm rejects a job that no node could run. Placeholders are FUTURE nodes that
// look like a template's hosts, so that it lets such a job pend.
const (
	// mostPlaceholders is for one template. They are read in every observation.
	mostPlaceholders = 256
	// unstatedMemMB lets any job pend for a template that does not give its memory.
	unstatedMemMB = 1 << 25
)

var (
	placeholderName = regexp.MustCompile(`^ebroker-[a-z0-9-]*-[0-9a-f]{8}-\d+$`)
	unfitForName    = regexp.MustCompile(`[^a-z0-9]+`)
)

func (n *node) placeholder() bool { return n.dynamic() && placeholderName.MatchString(n.name) }

// definition describes the kind's nodes to scontrol create.
func (k kind) definition() []string {
	words := []string{fmt.Sprint("CPUs=", k.Shape.Slots), fmt.Sprint("RealMemory=", cmp.Or(k.Shape.MemMB, unstatedMemMB))}
	if k.features != nil {
		words = append(words, "Features="+strings.Join(k.features, ","))
	}
	if k.Shape.GPUs > 0 {
		words = append(words, fmt.Sprintf("Gres=%s:%d", strings.TrimSuffix("gpu:"+k.gpuType, ":"), k.Shape.GPUs))
	}
	return append(words, "State=FUTURE")
}

// stem is its placeholders' name, but for their number. It changes with the
// definition, because Slurm cannot resize a node.
func (k kind) stem() string {
	sum := sha256.Sum256(fmt.Append(nil, k.Name(), k.definition()))
	return fmt.Sprintf("ebroker-%.32s-%x-", unfitForName.ReplaceAllString(strings.ToLower(k.ID), "-"), sum[:4])
}

func stemOf(placeholder string) string { return strings.TrimRight(placeholder, "0123456789") }

// spareNodes is what MaxNodeCount leaves when every template is at its maxNumber.
func (c *cluster) spareNodes(s settings, nodes []*node) int {
	spare := s.number("MaxNodeCount")
	for _, n := range nodes {
		if !n.placeholder() && n.instanceID == "" {
			spare--
		}
	}
	for _, k := range c.catalog.kinds {
		hosts := k.MaxNumber
		if k.Weighted {
			hosts *= k.Shape.Slots // each may have one slot
		}
		spare -= min(hosts, cmp.Or(c.cfg.Limits.PerTemplate, hosts))
	}
	return spare
}

// placeholders gives the kind of each that should exist, by name. A job over
// several hosts needs as many, so a template has one for each of its maxNumber,
// as far as that takes no room from real hosts.
func (c *cluster) placeholders(spare int) map[string]kind {
	each := sort.Search(mostPlaceholders, func(fewer int) bool {
		total := 0
		for _, k := range c.catalog.kinds {
			total += min(max(k.MaxNumber, 1), fewer+1)
		}
		return total > spare
	})
	wanted := map[string]kind{}
	for _, k := range c.catalog.kinds {
		stem := k.stem()
		for i := range max(min(k.MaxNumber, each), 1) {
			wanted[fmt.Sprint(stem, i+1)] = k
		}
	}
	return wanted
}

// Tend makes new placeholders before it deletes the old, so that no job is
// rejected in between. Where MaxNodeCount leaves no room for both, scontrol drops
// the new ones and says nothing, so it looks again.
func (c *cluster) Tend(ctx context.Context) error {
	const tries = 2
	s, err := c.readSettings(ctx)
	if err != nil {
		return err
	}
	for try := 0; ; try++ {
		nodes, err := c.readNodes(ctx)
		if err != nil {
			return err
		}
		missing := c.placeholders(c.spareNodes(s, nodes))
		var stale []string
		for _, n := range nodes {
			// One that has been resumed, as by NodeName=ALL, could be given jobs.
			if _, wanted := missing[n.name]; wanted && n.is("FUTURE") {
				delete(missing, n.name)
			} else if n.placeholder() {
				stale = append(stale, n.name)
			}
		}
		switch {
		case len(missing)+len(stale) == 0:
			return nil
		case try == tries:
			return fmt.Errorf("placeholder nodes could not be kept in step (%d missing, %d left over); MaxNodeCount is %d, and `ebrokerd check --live` says what it must be",
				len(missing), len(stale), s.number("MaxNodeCount"))
		}
		for _, name := range stale {
			delete(missing, name) // it is made anew on the next try
		}
		if err := errors.Join(c.create(ctx, missing), c.forNodes(ctx, stale, "delete")); err != nil {
			return err
		}
	}
}

func (c *cluster) create(ctx context.Context, missing map[string]kind) (err error) {
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		names[missing[name].Name()] = append(names[missing[name].Name()], name)
	}
	for _, k := range c.catalog.kinds {
		err = errors.Join(err, c.forNodes(ctx, names[k.Name()], "create", k.definition()...))
	}
	return err
}
