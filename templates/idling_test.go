package templates_test

import (
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/templates"
)

func TestMinAt(t *testing.T) {
	at := func(text string) time.Time { // the 5th is a Monday
		when, err := time.Parse("2006-01-02 15:04", "2026-01-"+text)
		if err != nil {
			t.Fatal(err)
		}
		return when
	}
	for _, c := range []struct {
		window, now string
		hosts       int
		until       string
	}{
		{"Mon-Fri 08:00-18:00", "05 07:59", 0, "05 08:00"},
		{"Mon-Fri 08:00-18:00", "05 08:00", 2, "05 18:00"},
		{"Mon-Fri 08:00-18:00", "09 18:00", 0, "12 08:00"},
		{" friday - MON  22-6:30 ", "06 06:00", 2, "06 06:30"},
		{"Fri-Mon 22-6:30", "06 23:00", 0, "09 22:00"},
		{"Sat, Sun", "10 12:00", 2, "11 00:00"},
		{"9-24", "07 23:59", 2, "08 00:00"},
		{"Mon 8-9", "05 09:00", 0, "12 08:00"},
	} {
		w, err := templates.ParseWindow(c.window)
		if err != nil {
			t.Fatalf("%q: %v", c.window, err)
		}
		hosts, until := templates.Idling{Min: 2, Windows: []templates.Window{w}}.MinAt(at(c.now))
		if hosts != c.hosts || !until.Equal(at(c.until)) {
			t.Errorf("%q at %s: %d hosts until %v, want %d until %s", c.window, c.now, hosts, until, c.hosts, c.until)
		}
	}
}

func TestAWindowThatMakesNoSenseIsRefused(t *testing.T) {
	for _, text := range []string{"", "always", "Mo-Fr", "Mon,", "Mon-Tue-Wed", "8", "8-8", "24-3", "8-25", "8:60-9", "8-9 Mon"} {
		if w, err := templates.ParseWindow(text); err == nil {
			t.Errorf("%q was read as %+v", text, w)
		}
	}
}

func FuzzParseWindow(f *testing.F) {
	for _, text := range []string{"Mon-Fri 08:00-18:00", "Sat,Sun", "22-6", "fri-mon 0-24", ", 24:00-0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const day = 24 * 60
		w, err := templates.ParseWindow(text)
		if length := w.Closes - w.Opens; err == nil && (w.Days == [7]bool{} || w.Opens < 0 || w.Opens >= day || length < 1 || length > day) {
			t.Errorf("%q is read as %+v", text, w)
		}
	})
}
