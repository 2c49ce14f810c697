package slurm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/resreq"
	"github.com/ebroker-project/ebroker/templates"
)

// catalog is the templates in Slurm's terms. Features and GPU types are escaped as
// ebnode escapes them.
type catalog struct {
	kinds []kind
	index *resreq.Index
	// attributes are the Boolean ones, by feature, and models are by GPU type.
	attributes, models map[string]string
}

// kind is the nodes of one template.
type kind struct {
	*templates.Template
	features []string
	gpuType  string
}

func newCatalog(all []*templates.Template) *catalog {
	c := &catalog{index: resreq.NewIndex(all), attributes: map[string]string{}, models: map[string]string{}}
	for _, t := range all {
		k := kind{Template: t}
		for _, a := range t.Attributes {
			if a.Kind == templates.Boolean && a.Number != 0 {
				k.features = append(k.features, escapeName(a.Name))
				c.attributes[escapeName(a.Name)] = a.Name
			}
		}
		if model, ok := t.Attribute("gmodel"); ok && t.Shape.GPUs > 0 {
			k.gpuType = escapeName(model.Text)
			c.models[k.gpuType] = model.Text
		}
		c.kinds = append(c.kinds, k)
	}
	return c
}

var unplain = regexp.MustCompile(`[^\w.-]+`)

// escapeName writes each byte that Slurm might take for an operator as "_" and its hex.
func escapeName(name string) string {
	return unplain.ReplaceAllStringFunc(name, func(run string) string {
		return strings.ReplaceAll(fmt.Sprintf("_% X", run), " ", "_")
	})
}

// shapes are those of the templates that an expression selects.
func (c *catalog) shapes(expression string) (shapes []templates.Shape) {
	selected := c.index.NewSet()
	_ = c.index.Select(expression, selected) // what cannot be read selects none
	for i := range selected.All() {
		if k := c.kinds[i]; k.Unusable == "" && k.MaxNumber > 0 {
			shapes = append(shapes, k.Shape)
		}
	}
	return shapes
}

// condition is a select[] expression, or the reason why no template could meet
// one. The zero value is met by all.
type condition struct{ text, never string }

func (a condition) and(b condition) condition {
	switch {
	case a.never != "" || b == condition{}:
		return a
	case b.never != "" || a == condition{}:
		return b
	}
	return condition{text: a.text + " && " + b.text}
}

// or must not be given the zero value.
func (a condition) or(b condition) condition {
	switch {
	case b.never != "":
		return a
	case a.never != "":
		return b
	}
	return condition{text: "(" + a.text + " || " + b.text + ")"}
}

var selectable = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

func (c *catalog) feature(name string) condition {
	switch attribute, ok := c.attributes[name]; {
	case !ok:
		return condition{never: fmt.Sprintf("no template has the Boolean attribute %.40q, which it asks for as a feature", name)}
	case !selectable.MatchString(attribute):
		return condition{never: fmt.Sprintf("the attribute %.40q cannot be selected; name it with letters, digits and _ only", attribute)}
	default:
		return condition{text: attribute}
	}
}

func (c *catalog) gpuModel(gpuType string) condition {
	switch model, ok := c.models[gpuType]; {
	case gpuType == "":
		return condition{}
	case !ok:
		return condition{never: fmt.Sprintf("no template has the gmodel %.40q, which it asks for as a GPU type", gpuType)}
	default:
		return condition{text: "gmodel=='" + model + "'"}
	}
}

// reach learns from the placeholders which templates' hosts would join each
// partition. Slurm does not show the feature that a NodeSet goes by.
func (c *catalog) reach(partitions map[string]partition, nodes []*node) map[string]condition {
	joins := map[string][]string{}
	for _, n := range nodes {
		if n.placeholder() {
			joins[stemOf(n.name)] = n.partitions
		}
	}
	reach := map[string]condition{}
	for name := range partitions {
		var inside, outside []kind
		for _, k := range c.kinds {
			if joined, known := joins[k.stem()]; slices.Contains(joined, name) {
				inside = append(inside, k)
			} else if known {
				outside = append(outside, k)
			}
		}
		if outside != nil {
			reach[name] = c.distinguish(inside, outside, name)
		}
	}
	return reach
}

// distinguish asks for any feature that only the kinds inside a partition have,
// and prefers those that all of them have.
func (c *catalog) distinguish(inside, outside []kind, partition string) condition {
	holders := map[string]int{}
	for _, k := range inside {
		for _, f := range k.features {
			holders[f]++
		}
	}
	for _, k := range outside {
		for _, f := range k.features {
			delete(holders, f)
		}
	}
	if slices.Contains(slices.Collect(maps.Values(holders)), len(inside)) {
		maps.DeleteFunc(holders, func(_ string, n int) bool { return n < len(inside) })
	}
	either := condition{never: fmt.Sprintf("borrowed hosts do not join partition %.40s; give it Nodes=ALL, or a NodeSet by feature", partition)}
	for _, f := range slices.Sorted(maps.Keys(holders)) {
		either = either.or(c.feature(f))
	}
	return either
}
