package templates

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Idling says how a template's idle hosts are treated.
type Idling struct {
	// Time replaces the cluster's idle time unless it is nil; 0 means never.
	Time *time.Duration `json:"time,omitempty"`
	// Min hosts are kept idle for Account: during any of the Windows or, with none, always.
	Min     int      `json:"min,omitempty"`
	Account string   `json:"account,omitempty"`
	Windows []Window `json:"windows,omitempty"`
}

// MinAt is how many hosts are to be kept idle at a time, and when that may next
// change, or zero for never. Windows go by the clock of t's zone.
func (i Idling) MinAt(t time.Time) (hosts int, until time.Time) {
	if len(i.Windows) == 0 {
		return i.Min, time.Time{}
	}
	y, m, d := t.Date()
	for _, w := range i.Windows {
		// Yesterday's window may still be open, and every one opens within a week.
		for day := d - 1; day <= d+7; day++ {
			opens, closes := time.Date(y, m, day, 0, w.Opens, 0, 0, t.Location()), time.Date(y, m, day, 0, w.Closes, 0, 0, t.Location())
			if !w.Days[opens.Weekday()] || !closes.After(t) {
				continue
			}
			edge := opens
			if !opens.After(t) {
				hosts, edge = i.Min, closes
			}
			if until.IsZero() || edge.Before(until) {
				until = edge
			}
		}
	}
	return hosts, until
}

// Window is a time of day, on some days of the week.
type Window struct {
	// Days are those on which it opens, from Sunday.
	Days [7]bool `json:"days"`
	// Opens and Closes are minutes from the start of such a day. Closes is the
	// later, and may lie in the next.
	Opens  int `json:"opens"`
	Closes int `json:"closes"`
}

var windowForm = regexp.MustCompile(`^([a-z, -]*?)\s*(?:(\d\d?)(?::([0-5]\d))?\s*-\s*(\d\d?)(?::([0-5]\d))?)?$`)

// ParseWindow reads days, hours or both, as in "Mon-Fri 08:00-18:00", "Sat,Sun"
// or "22-6".
func ParseWindow(text string) (Window, error) {
	const day = 24 * 60
	m := windowForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil || m[0] == "" {
		return Window{}, errors.New(`write days, hours or both, as in "Mon-Fri 08:00-18:00"`)
	}
	w := Window{Closes: day}
	if m[2] != "" {
		minutes := func(h, m string) int {
			hour, _ := strconv.Atoi(h) // the form has seen to the digits
			minute, _ := strconv.Atoi(m)
			return 60*hour + minute
		}
		w.Opens, w.Closes = minutes(m[2], m[3]), minutes(m[4], m[5])
		if w.Opens >= day || w.Closes > day || w.Opens == w.Closes {
			return Window{}, errors.New("its hours must lie from 00:00 to 24:00, and differ")
		}
		if w.Closes < w.Opens {
			w.Closes += day
		}
	}
	if m[1] == "" {
		m[1] = "sun-sat"
	}
	for run := range strings.SplitSeq(m[1], ",") {
		first, last, ranged := strings.Cut(run, "-")
		if !ranged {
			last = first
		}
		from, to := weekday(first), weekday(last)
		if from < 0 || to < 0 {
			return Window{}, fmt.Errorf("%q is no day, or range of days, such as Mon-Fri", strings.TrimSpace(run))
		}
		for w.Days[from] = true; from != to; w.Days[from] = true {
			from = (from + 1) % 7
		}
	}
	return w, nil
}

func weekday(name string) int {
	name = strings.TrimSpace(name)
	days := []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	return slices.IndexFunc(days, func(d string) bool { return len(name) >= 3 && strings.HasPrefix(d, name) })
}
