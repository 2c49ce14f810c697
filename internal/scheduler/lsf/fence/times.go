package fence

import (
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
)

// Varies reports whether "#if time(...)" gives a queue another RC_HOSTS at other times.
func (s *Survey) Varies(queue string) bool {
	return slices.ContainsFunc(s.cfg.Phases(), func(c *config.Config) bool { return c.LSF.Queue(queue) != nil && !s.borrowsAlike(c, queue) })
}

func (s *Survey) borrowsAlike(other *config.Config, queue string) bool {
	return slices.Equal(other.Queue(queue).Hosts, s.cfg.Queue(queue).Hosts)
}

// when says at what times a queue has the RC_HOSTS that the survey sees, as in
// " from 06:00 to 00:00 each day". It is empty if that is always.
func (s *Survey) when(queue string) string {
	if !s.Varies(queue) {
		return ""
	}
	// The walk starts on a Sunday, so that the text is the same all week, and
	// goes on for a second week, in which the first one's last window closes.
	now := time.Now()
	sunday := time.Date(now.Year(), now.Month(), now.Day()-int(now.Weekday()), 0, 0, 0, 0, time.Local)
	var weekly, daily []string
	var opened time.Time
	was := true
	for t := sunday.Add(-time.Minute); t.Before(sunday.AddDate(0, 0, 14)); t = s.cfg.NextChange(t) {
		then, _ := s.cfg.At(t) // a failure gives the present one
		is := s.borrowsAlike(then, queue)
		if is && !was {
			opened = t
		} else if was && !is && !opened.IsZero() && opened.Before(sunday.AddDate(0, 0, 7)) {
			weekly = append(weekly, opened.Format("from Mon 15:04")+t.Format(" to Mon 15:04"))
			daily = append(daily, opened.Format("from 15:04")+t.Format(" to 15:04"))
		}
		was = is
	}
	const shown = 3
	switch perDay := len(daily) / 7; {
	case len(weekly) == 0:
		return " at some times"
	case perDay > 0 && perDay <= shown && slices.Equal(daily, slices.Repeat(daily[:perDay], 7)):
		return " " + strings.Join(daily[:perDay], " and ") + " each day"
	case len(weekly) > shown:
		return " " + strings.Join(weekly[:shown], ", ") + " and at other times"
	}
	return " " + strings.Join(weekly, " and ")
}
