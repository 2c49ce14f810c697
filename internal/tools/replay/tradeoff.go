package replay

import (
	"fmt"
	"image"
	"math"
	"slices"
	"unicode/utf8"
)

// tradeoff is the chart of cost against wait.
type tradeoff struct {
	chart
	Points []point
	// Frontier is the path through the runs that none beats in both cost and wait.
	Frontier string
	// BandTop and BandHeight place the costs within the margin.
	BandTop, BandHeight int
}

type point struct {
	image.Point
	Name, Detail string
	Label        image.Point
	Chosen       bool
}

func (c *Comparison) tradeoff() (t tradeoff) {
	if c.choice == nil {
		return t
	}
	runs := slices.DeleteFunc(slices.Clone(c.Runs), func(r *Result) bool { return r.JobsLeft == r.Jobs })
	costs, waits := []float64{c.ceiling()}, []float64{}
	for _, r := range runs {
		costs, waits = append(costs, c.expense(r)), append(waits, r.MeanWaitSeconds)
	}
	around := func(values []float64, round func(float64) float64, from, to int) scale {
		low, high := slices.Min(values), slices.Max(values)
		spare := max(high-low, low/10) / 20
		return newScale(max(low-spare, 0), high+spare, round, from, to)
	}
	t.chart = newChart(300)
	x, y := around(waits, roundSeconds, t.Left, t.Right), around(costs, roundAmount, t.Bottom, t.Top)
	t.X, t.Y = x.ticks(wait), y.ticks(y.decimal)
	if len(c.Runs) > 1 {
		t.BandTop, t.BandHeight = y.at(c.ceiling()), max(y.at(c.expense(c.cheapest))-y.at(c.ceiling()), 1)
	}
	for _, r := range runs {
		t.Points = append(t.Points, point{
			Point: image.Pt(x.at(r.MeanWaitSeconds), y.at(c.expense(r))), Chosen: r == c.choice,
			Name: r.Name, Detail: c.amount(c.expense(r)) + ", " + wait(r.MeanWaitSeconds),
		})
	}
	command, quickest := "M", math.Inf(1)
	for _, r := range c.candidates() {
		if r.MeanWaitSeconds < quickest {
			t.Frontier += fmt.Sprintf("%s%d %d", command, x.at(r.MeanWaitSeconds), y.at(c.expense(r)))
			command, quickest = "L", r.MeanWaitSeconds
		}
	}
	t.placeLabels()
	return t
}

// placeLabels puts each name at the nearest place beside its point where it
// covers nothing.
func (t *tradeoff) placeLabels() {
	const letter, line, gap = 8, 16, 9
	var taken []image.Rectangle
	for _, p := range t.Points {
		taken = append(taken, image.Rectangle{p.Point, p.Point}.Inset(-gap+3))
	}
	frame := image.Rect(t.Left, 0, t.Right+plotTop, t.Bottom)
	for i := range t.Points {
		p := &t.Points[i]
		width := letter * utf8.RuneCountInString(p.Name)
		var places []image.Rectangle
		for lines := range 5 {
			for _, dx := range []int{-width / 2, gap, -gap - width} {
				for _, dy := range []int{-(lines + 1) * line, (lines + 1) * line} {
					places = append(places, image.Rect(0, 0, width, line).Add(p.Add(image.Pt(dx, dy-line/2))))
				}
			}
		}
		box := places[max(slices.IndexFunc(places, func(r image.Rectangle) bool { return r.In(frame) && !slices.ContainsFunc(taken, r.Overlaps) }), 0)]
		p.Label, taken = image.Pt(box.Min.X+width/2, box.Min.Y+line/2), append(taken, box)
	}
}
