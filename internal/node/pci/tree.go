package pci

import (
	"fmt"
	"slices"
	"strings"
)

// branch is a root bus or a function, with what hangs below it.
type branch struct {
	name     string
	children []*branch
}

func (b *branch) child(name string) *branch {
	i := slices.IndexFunc(b.children, func(c *branch) bool { return c.name == name })
	if i < 0 {
		i, b.children = len(b.children), append(b.children, &branch{name: name})
	}
	return b.children[i]
}

// Tree draws the functions of shown under their bridges, which all describes.
func (all Functions) Tree(shown Functions) string {
	labels := map[string]string{}
	for _, f := range all {
		labels[f.Address] = fmt.Sprintf("  %s  %s:%s", f.Class, f.Vendor, f.Device)
	}
	for i, gpu := range all.GPUs() {
		labels[gpu.Address] += fmt.Sprintf("  GPU %d", i)
		if gpu.NUMANode != NoNode {
			labels[gpu.Address] += fmt.Sprintf(", NUMA node %d", gpu.NUMANode)
		}
	}
	var top branch
	for _, f := range shown {
		b := &top
		for _, name := range f.above {
			b = b.child(name)
		}
		b.child(f.Address)
	}
	var text strings.Builder
	for _, root := range top.children {
		root.draw(&text, labels, "", "")
	}
	return text.String()
}

func (b *branch) draw(text *strings.Builder, labels map[string]string, lead, indent string) {
	text.WriteString(lead + b.name + labels[b.name] + "\n")
	for i, child := range b.children {
		if i < len(b.children)-1 {
			child.draw(text, labels, indent+"├─ ", indent+"│  ")
		} else {
			child.draw(text, labels, indent+"└─ ", indent+"   ")
		}
	}
}
