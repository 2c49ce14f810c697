package slurm

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// maxNodes is the most that Slurm allows a cluster.
const maxNodes = 1 << 16

// expandNodes gives the names in a list such as "c[01-03,7],login".
func expandNodes(list string) ([]string, error) {
	var all []string
	stems := []string{""}
	for rest := list + ","; rest != ""; {
		i := strings.IndexAny(rest, "[,")
		for s := range stems {
			stems[s] += rest[:i]
		}
		if rest[i] == ',' {
			all, stems, rest = append(all, stems...), []string{""}, rest[i+1:]
			continue
		}
		ranges, after, closed := strings.Cut(rest[i+1:], "]")
		if !closed {
			return nil, fmt.Errorf("%.60q lacks a ]", list)
		}
		var longer []string
		for text := range strings.SplitSeq(ranges, ",") {
			s, err := parseSpan(text)
			if err != nil || len(all)+len(longer)+len(stems)*s.size > maxNodes {
				return nil, fmt.Errorf("%.60q is not a list of nodes", list)
			}
			for _, stem := range stems {
				for i := range s.size {
					longer = append(longer, fmt.Sprintf("%s%0*d", stem, s.width, s.first+uint64(i*s.step)))
				}
			}
		}
		stems, rest = longer, after
	}
	return all, nil
}

// countElements reads an array's, such as "1-99:2,200%10". The throttle is 0
// where none is given.
func countElements(text string) (elements, throttle int, err error) {
	list, limit, throttled := strings.Cut(text, "%")
	if throttled {
		if throttle, err = count(limit); err != nil {
			return 0, 0, err
		}
	}
	for item := range strings.SplitSeq(list, ",") {
		s, err := parseSpan(item)
		if err != nil {
			return 0, 0, err
		}
		elements += s.size
	}
	return elements, throttle, nil
}

// span is "7", "01-12" or "1-99:2". Its numbers have at least width digits.
type span struct {
	first             uint64
	size, step, width int
}

func parseSpan(text string) (span, error) {
	bounds, stepText, stepped := strings.Cut(text, ":")
	firstText, lastText, ranged := strings.Cut(bounds, "-")
	if !ranged {
		lastText = firstText
	}
	if !stepped {
		stepText = "1"
	}
	// A cloud may end a host's name in many digits.
	first, firstErr := strconv.ParseUint(firstText, 10, 64)
	last, lastErr := strconv.ParseUint(lastText, 10, 64)
	step, _ := count(stepText)
	if firstErr != nil || lastErr != nil || last < first || last-first > math.MaxInt32 || step == 0 {
		return span{}, fmt.Errorf("%.40q is not a range", text)
	}
	return span{first: first, size: int(last-first)/step + 1, step: step, width: len(firstText)}, nil
}
