package acct

import (
	"fmt"
	"strconv"
	"strings"
)

// The limits on a host list, a few bytes of which can stand for any number of names.
const (
	maxHosts    = 100_000
	maxHostName = 255
)

// expandHosts reads one of Slurm's host lists, such as "c[01-03,7],r[1-2]n[1-4]".
func expandHosts(list string) ([]string, error) {
	var hosts []string
	// names are those of the item in hand, as far as it has been read.
	names := []string{""}
	for rest := list + ","; rest != ""; {
		end := strings.IndexAny(rest, "[],")
		text, mark, endings := rest[:end], rest[end], []string{""}
		if rest = rest[end+1:]; mark == '[' {
			ranges, after, closed := strings.Cut(rest, "]")
			if rest, endings = after, expandRanges(ranges); !closed {
				endings = nil
			}
		}
		switch {
		case mark == ']' || endings == nil || len(names[0])+len(text) > maxHostName:
			return nil, fmt.Errorf("its host list %.40q cannot be read", list)
		case len(endings) > (maxHosts-len(hosts))/len(names):
			return nil, fmt.Errorf("its host list %.40q has over %d names", list, maxHosts)
		}
		longer := make([]string, 0, len(names)*len(endings))
		for _, name := range names {
			for _, ending := range endings {
				longer = append(longer, name+text+ending)
			}
		}
		if names = longer; mark == ',' && names[0] != "" {
			hosts, names = append(hosts, names...), []string{""}
		}
	}
	return distinct(hosts), nil
}

// expandRanges reads "01-03,7", or gives nil. It stops once it is past the limit.
func expandRanges(ranges string) (numbers []string) {
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, err := strconv.ParseUint(first, 10, 63)
		if err != nil || len(first) > 20 {
			return nil
		}
		to, err := strconv.ParseUint(last, 10, 63)
		if err != nil || to < from {
			return nil
		}
		for n := from; n <= to && len(numbers) <= maxHosts; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(first), n))
		}
	}
	return numbers
}
