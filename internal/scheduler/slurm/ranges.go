package slurm

import (
	"fmt"
	"strings"
)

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
		n, err := countRange(item)
		if err != nil {
			return 0, 0, err
		}
		elements += n
	}
	return elements, throttle, nil
}

// countRange reads "7", "1-12" or "1-99:2".
func countRange(text string) (int, error) {
	bounds, stepText, stepped := strings.Cut(text, ":")
	firstText, lastText, ranged := strings.Cut(bounds, "-")
	if !ranged {
		lastText = firstText
	}
	if !stepped {
		stepText = "1"
	}
	first, firstErr := count(firstText)
	last, lastErr := count(lastText)
	step, _ := count(stepText)
	if firstErr != nil || lastErr != nil || last < first || step == 0 {
		return 0, fmt.Errorf("%.40q is not a range", text)
	}
	return (last-first)/step + 1, nil
}
