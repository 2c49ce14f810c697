package lsf

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	rerunnableMark  = regexp.MustCompile(`, Re-runnable(, |;|$)`)
	interactiveMark = regexp.MustCompile(`>, Interactive [\w -]*mode\b`)
)

// isRerunnable reads the line that tells of a job's submission.
func isRerunnable(line string) bool { return rerunnableMark.MatchString(line) }

// isInteractive reads a job's first line. Such a job cannot be requeued.
func isInteractive(header string) bool { return interactiveMark.MatchString(header) }

// rerunnable says which of some jobs LSF would rerun, from their long form. It
// fails unless it has learned that of each.
func (c *cluster) rerunnable(ctx context.Context, ids []string) (map[string]bool, error) {
	verdicts := map[string]bool{}
	read := func(r *bufio.Reader) error {
		var header string
		return eachLine(r, func(line string) error {
			if isHeader(line) {
				header = line
			} else if _, what, _ := strings.Cut(line, ": "); strings.HasPrefix(what, "Submitted from ") {
				verdicts[field(header, "")] = isRerunnable(what) && !isInteractive(header)
			}
			return nil
		})
	}
	for chunk := range slices.Chunk(ids, perCommand) {
		if err := c.list(ctx, nil, read, "bjobs", append([]string{unformatted}, chunk...)...); err != nil {
			return nil, err
		}
	}
	for _, id := range ids {
		if _, shown := verdicts[id]; !shown {
			return nil, fmt.Errorf("bjobs %s does not show job %s: %w", unformatted, id, errCut)
		}
	}
	return verdicts, nil
}
