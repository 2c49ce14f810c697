package replay

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/ledger"
)

// A chart's plot lies between these, in the units of its SVG.
const (
	plotLeft  = 72
	plotWidth = 3 * periods
	plotRight = plotLeft + plotWidth
	plotTop   = 12
)

// chart is a frame with its axes.
type chart struct {
	Left, Right, Top, Bottom, Height int
	X, Y                             []tick
}

type tick struct {
	At    int
	Label string
}

func newChart(plotHeight int) chart {
	return chart{Left: plotLeft, Right: plotRight, Top: plotTop, Bottom: plotTop + plotHeight, Height: plotTop + plotHeight + 28}
}

// scale maps values from low to high onto places in a chart.
type scale struct {
	low, high, step float64
	from, to        int
}

// newScale covers some values with a few steps. round gives the least round
// step that is large enough.
func newScale(low, high float64, round func(float64) float64, from, to int) scale {
	step := round((high - low) / 6)
	s := scale{low: math.Floor(low/step) * step, step: step, from: from, to: to}
	s.high = max(math.Ceil(high/step)*step, s.low+step)
	return s
}

func (s scale) at(x float64) int {
	return s.from + int(math.Round((x-s.low)/(s.high-s.low)*float64(s.to-s.from)))
}

func (s scale) ticks(label func(float64) string) (ticks []tick) {
	for i := range int(math.Round((s.high-s.low)/s.step)) + 1 {
		x := s.low + float64(i)*s.step
		ticks = append(ticks, tick{s.at(x), label(x)})
	}
	return ticks
}

// decimal labels the scale's steps with as many decimals as they need.
func (s scale) decimal(x float64) string {
	return number(x, max(0, int(math.Ceil(-math.Log10(s.step)-1e-9))))
}

// roundAmount is 1, 2 or 5 times a power of ten, and at least 0.01.
func roundAmount(least float64) float64 {
	least = max(least, 0.01)
	unit := math.Pow(10, math.Floor(math.Log10(least)))
	multiples := []float64{1, 2, 5, 10, 20}
	return unit * multiples[slices.IndexFunc(multiples, func(m float64) bool { return m*unit >= least })]
}

func roundCount(least float64) float64 { return roundAmount(max(least, 1)) }

func roundSeconds(least float64) float64 {
	for _, step := range []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800} {
		if step >= least {
			return step
		}
	}
	return 3600 * roundCount(least/3600)
}

// calendar marks round times of a span along the plot.
func calendar(span ledger.Span) (ticks []tick) {
	const most, day = 9, 24 * time.Hour
	y, m, d := span.From.Date()
	zone, least := span.From.Location(), span.Length()/most
	first := func(unit time.Duration, steps ...int) int {
		return steps[max(slices.IndexFunc(steps, func(n int) bool { return time.Duration(n)*unit >= least }), 0)]
	}
	var nth func(n int) time.Time
	var layout string
	switch {
	case least <= 12*time.Hour:
		minutes := first(time.Minute, 1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
		nth, layout = func(n int) time.Time { return time.Date(y, m, d, 0, n*minutes, 0, 0, zone) }, "15:04"
	case least <= 14*day:
		days := first(day, 1, 2, 4, 7, 14)
		nth, layout = func(n int) time.Time { return time.Date(y, m, d+n*days, 0, 0, 0, 0, zone) }, "2 Jan"
	default:
		months := first(30*day, 1, 2, 3, 6, 12, 24, 60, 120, 480)
		nth, layout = func(n int) time.Time { return time.Date(y, time.Month(1+n*months), 1, 0, 0, 0, 0, zone) }, "Jan 2006"
	}
	for n := 0; !nth(n).After(span.To); n++ {
		if t := nth(n); !t.Before(span.From) {
			label := t.Format(layout)
			if label == "00:00" {
				label = t.Format("2 Jan")
			}
			ticks = append(ticks, tick{plotLeft + int(plotWidth*float64(t.Sub(span.From))/float64(span.Length())), label})
		}
	}
	return ticks
}

// outline is the path of the area under a value for each period.
func outline(values *[periods]float64, y scale) string {
	var path strings.Builder
	height := y.from
	fmt.Fprintf(&path, "M%d %d", plotLeft, height)
	for i, v := range values {
		if next := y.at(v); next != height {
			fmt.Fprintf(&path, "H%dV%d", plotLeft+i*plotWidth/periods, next)
			height = next
		}
	}
	fmt.Fprintf(&path, "H%dV%dZ", plotRight, y.from)
	return path.String()
}
