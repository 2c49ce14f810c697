package lsfconf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TimeRule is the condition of an "#if" or "#elif", such as
// "time(5:18:30-1:8:30 20:00-8:30) && !time(12-13)".
type TimeRule struct {
	Text string
	// Holds goes by the clock of t's zone, where the rule names none.
	Holds func(t time.Time) bool
}

// maxRuleLength also bounds how deep a rule nests.
const maxRuleLength = 4096

var ruleToken = regexp.MustCompile(`(?i:time)[\s\pZ]*\([^()]*\)|&&|\|\||[^\s\pZ]`)

// ParseTimeRule reads a condition. "!" binds closest, then "&&", then "||".
func ParseTimeRule(text string) (TimeRule, error) {
	if len(text) > maxRuleLength {
		return TimeRule{}, fmt.Errorf("it is longer than %d bytes", maxRuleLength)
	}
	p := ruleParser{tokens: ruleToken.FindAllString(text, -1)}
	holds := p.either()
	if p.err == nil && len(p.tokens) > 0 {
		p.err = errRuleForm
	}
	return TimeRule{Text: text, Holds: holds}, p.err
}

var errRuleForm = errors.New("write time(8:30-18:00), or several with &&, || or ! between them")

type condition = func(time.Time) bool

type ruleParser struct {
	tokens []string
	err    error
}

func (p *ruleParser) take(token string) bool {
	found := p.err == nil && len(p.tokens) > 0 && p.tokens[0] == token
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

func (p *ruleParser) either() condition {
	terms := []condition{p.both()}
	for p.take("||") {
		terms = append(terms, p.both())
	}
	return func(t time.Time) bool { return slices.ContainsFunc(terms, func(c condition) bool { return c(t) }) }
}

func (p *ruleParser) both() condition {
	terms := []condition{p.term()}
	for p.take("&&") {
		terms = append(terms, p.term())
	}
	return func(t time.Time) bool { return !slices.ContainsFunc(terms, func(c condition) bool { return !c(t) }) }
}

func (p *ruleParser) term() condition {
	switch {
	case p.take("!"):
		inner := p.term()
		return func(t time.Time) bool { return !inner(t) }
	case p.take("("):
		inner := p.either()
		if p.take(")") || p.err != nil {
			return inner
		}
	case len(p.tokens) > 0 && strings.Contains(p.tokens[0][1:], "("):
		_, list, _ := strings.Cut(strings.TrimSuffix(p.tokens[0], ")"), "(")
		p.tokens = p.tokens[1:]
		var windows []window
		windows, p.err = parseWindows(list)
		return func(t time.Time) bool { return slices.ContainsFunc(windows, func(w window) bool { return w.holds(t) }) }
	}
	p.err = errRuleForm
	return nil
}

const (
	minutesInDay  = 24 * 60
	minutesInWeek = 7 * minutesInDay
)

// window is open from the minute opens until the minute closes, in each period of
// a day, or of a week that starts on Sunday. If they are the same it never closes.
type window struct {
	opens, closes, period int
	// zone is nil for that of the time asked about.
	zone *time.Location
}

func (w window) holds(t time.Time) bool {
	// An abbreviation may have several meanings, of which the site's own comes first.
	if local, _ := t.Zone(); w.zone != nil && w.zone.String() != local {
		t = t.In(w.zone)
	}
	hour, minute, _ := t.Clock()
	now := (int(t.Weekday())*minutesInDay + hour*60 + minute) % w.period
	if w.opens < w.closes {
		return w.opens <= now && now < w.closes
	}
	return w.opens <= now || now < w.closes
}

var (
	dash      = regexp.MustCompile(`\s*-\s*`)
	timeValue = regexp.MustCompile(`^(?:(\d\d?)|(?:([0-7]):)?(\d\d?):([0-5]?\d))$`)
)

// parseWindows reads "8-12 13:00-18:00 EDT". A zone is that of the windows before it.
func parseWindows(list string) ([]window, error) {
	var windows []window
	zoned := 0
	for _, word := range List(dash.ReplaceAllString(list, "-")) {
		if word[0] < '0' || word[0] > '9' {
			zone := findZone(word)
			if zone == nil || zoned == len(windows) {
				return nil, fmt.Errorf("%.40q is neither a window nor a known time zone after one", word)
			}
			for ; zoned < len(windows); zoned++ {
				windows[zoned].zone = zone
			}
			continue
		}
		from, to, _ := strings.Cut(word, "-")
		opens, period := parseTimeValue(from)
		closes, otherPeriod := parseTimeValue(to)
		if period == 0 || period != otherPeriod {
			return nil, fmt.Errorf("%.40q is not a window; write both ends as hour, hour:minute or day:hour:minute", word)
		}
		windows = append(windows, window{opens: opens, closes: closes, period: period})
	}
	if len(windows) == 0 {
		return nil, errRuleForm
	}
	return windows, nil
}

// parseTimeValue reads [day:]hour[:minute]. The period is 0 if it cannot.
func parseTimeValue(text string) (minute, period int) {
	m := timeValue.FindStringSubmatch(text)
	if m == nil {
		return 0, 0
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // none is 0
		return n
	}
	minute = 60*number(m[1]+m[3]) + number(m[4])
	switch {
	case minute > minutesInDay:
		return 0, 0
	case m[2] == "":
		return minute % minutesInDay, minutesInDay
	}
	return (number(m[2])*minutesInDay + minute) % minutesInWeek, minutesInWeek
}
