package lsf

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/sys/command"
)

const (
	// maxOutput leaves room for millions of jobs in the classic long form.
	maxOutput = 8 << 30
	// maxLine bounds a line, wrapped or not, and a record of JSON. Either may
	// list a host for each slot of a job.
	maxLine = 16 << 20
)

var (
	errSilent = errors.New("printed nothing")
	errCut    = errors.New("the output is cut off")
	errLong   = fmt.Errorf("it is over the limit of %d MiB", maxLine>>20)
)

// The commands say these in place of a listing, on either stream and with any
// exit status.
var (
	noJobs      = regexp.MustCompile(`(?m)^(No (unfinished )?job found|No job array found|Job array is not found)\b`)
	noResources = regexp.MustCompile(`(?mi)^(\w+: )?no (\w+ ){0,2}resources? (\w+ )?defined\b`)
	badOption   = regexp.MustCompile(`(?i)\b(invalid|illegal|unrecognized|unknown) option\b|(?m:^usage:)`)
	// waitNotice is what a command prints while a daemon is slow.
	waitNotice = regexp.MustCompile(`(?i)\b(still trying|please wait)\b`)
)

func (c *cluster) command(program string, args ...string) command.Command {
	return command.Command{Path: program, Args: args, Env: c.env, Timeout: c.cfg.Scheduler.Timeout, MaxOutput: maxOutput}
}

// unexpectedError is output that does not begin as a listing does.
type unexpectedError struct{ line string }

func (e unexpectedError) Error() string { return fmt.Sprintf("printed %.200q", e.line) }

// query runs a command and passes its output to read. No output is a failure, even
// with exit status 0. If the command fails by itself, words is what it printed, from
// which the caller can tell an empty list from a fault.
func (c *cluster) query(ctx context.Context, read func(*bufio.Reader) error, program string, args ...string) (words string, err error) {
	var readErr error
	err = c.command(program, args...).Stream(ctx, func(stdout io.Reader) error {
		r := bufio.NewReaderSize(stdout, 64<<10)
		readErr = skipPreamble(r)
		if readErr == nil {
			readErr = read(r)
		}
		return readErr
	})
	failure, failed := errors.AsType[*command.Error](err)
	if !failed || (failure.ExitCode < 0 && (readErr == nil || !errors.Is(err, readErr))) {
		return "", err
	}
	unexpected, printed := errors.AsType[unexpectedError](readErr)
	switch {
	case printed && failure.ExitCode > 0:
		return unexpected.line + "\n" + failure.Stderr, fmt.Errorf("%w: %w", err, unexpected)
	case printed || errors.Is(readErr, errSilent):
		return unexpected.line + "\n" + failure.Stderr, err
	case errors.Is(readErr, errNoRecords):
		if strings.TrimSpace(failure.Stderr) == "" {
			return "No job found", err
		}
		return failure.Stderr, err
	}
	return "", err
}

// list is query, but treats a message that matches none as an empty listing.
func (c *cluster) list(ctx context.Context, none *regexp.Regexp, read func(*bufio.Reader) error, program string, args ...string) error {
	words, err := c.query(ctx, read, program, args...)
	if none != nil && none.MatchString(words) {
		return nil
	}
	return err
}

// skipPreamble skips blank lines, and notices such as "please wait".
func skipPreamble(r *bufio.Reader) error {
	for {
		head, _ := r.Peek(256) // a failure to read is the command's own
		if len(head) == 0 {
			return errSilent
		}
		line, _, _ := strings.Cut(string(head), "\n")
		if strings.TrimSpace(line) != "" && (strings.Contains(line, "<") || !waitNotice.MatchString(line)) {
			return nil
		}
		_, _ = r.Discard(min(len(line)+1, len(head))) // it has been peeked at
	}
}

// eachLine yields whole lines, without their ends.
func eachLine(r io.Reader, yield func(line string) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, false)
		if n == 0 && atEOF && len(data) > 0 {
			err = errCut
		}
		return n, line, err
	})
	n := 1
	for ; lines.Scan(); n++ {
		if err := yield(lines.Text()); err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", n, errLong)
	}
	return lines.Err()
}

func (c *cluster) lacks(feature string) bool {
	_, refused := c.refused.Load(feature)
	return refused
}

func (c *cluster) noteUnsupported(feature string) { c.refused.Store(feature, true) }

// key is a host's name as it is compared.
func key(name string) string { return strings.ToLower(name) }
