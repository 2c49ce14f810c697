package lsf

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// comment is what bhosts -l shows of a host's closure.
type comment struct {
	// ours says that it has our mark, and text is whatever else was given to badmin -C.
	ours bool
	text string
	// status is the host's by then, or empty if that is not shown.
	status string
}

// comments gives those of the named hosts, by their keys.
func (c *cluster) comments(ctx context.Context, names []string) (map[string]comment, error) {
	comments := map[string]comment{}
	read := func(r *bufio.Reader) error { return readComments(r, comments) }
	for chunk := range slices.Chunk(names, perCommand) {
		if err := c.list(ctx, nil, read, "bhosts", append([]string{"-l"}, chunk...)...); err != nil {
			return nil, err
		}
		for _, name := range chunk {
			if _, shown := comments[key(name)]; !shown {
				return nil, fmt.Errorf("bhosts -l does not show %s: %w", name, errCut)
			}
		}
	}
	return comments, nil
}

// readComments has an entry for each host that bhosts -l shows. A comment follows
// its heading on the same line, or as the rows of a table.
func readComments(r *bufio.Reader, comments map[string]comment) error {
	var host string
	inComment, atStatus := false, false
	return eachLine(r, func(line string) error {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, "HOST ") && len(fields) == 2 {
			host, inComment = key(fields[1]), false
			comments[host] = comment{}
			return nil
		}
		if host == "" {
			return unexpectedError{line}
		}
		if strings.HasPrefix(strings.TrimSpace(line), "ADMIN ACTION COMMENT") {
			_, line, _ = strings.Cut(line, ":")
			inComment = true
		}
		found := comments[host]
		if atStatus && len(fields) > 0 {
			found.status = fields[0]
		}
		atStatus = strings.HasPrefix(line, "STATUS ")
		switch {
		case len(fields) == 0:
			inComment = false
		case slices.ContainsFunc(fields, func(f string) bool { return strings.Trim(f, `"`) == closeMark }):
			found.ours = true
		case inComment && fields[0] != "LockId":
			found.text = scheduler.OneLine(found.text + " " + strings.Trim(line, `" `))
		}
		comments[host] = found
		return nil
	})
}

// explainClosures gives each host that someone else has closed their comment, or
// else its status. A reason is only shown, so a failure to read it fails nothing.
func (c *cluster) explainClosures(ctx context.Context, hosts []scheduler.Host) {
	var names []string
	for _, h := range hosts {
		if closedByBadmin(h) && isHostName(h.Name) {
			names = append(names, h.Name)
		}
	}
	comments, _ := c.comments(ctx, names)
	for i := range hosts {
		h := &hosts[i]
		switch found, shown := comments[key(h.Name)]; {
		case found.ours:
			h.Reason = found.text
		case closedByBadmin(*h) && (!shown || !strings.EqualFold(cmp.Or(found.status, h.Detail), h.Detail)):
			// It has been opened or replaced in between, so the closure may have been ours.
		case h.Status == scheduler.Closed:
			h.Reason = cmp.Or(found.text, h.Detail)
		}
	}
}
