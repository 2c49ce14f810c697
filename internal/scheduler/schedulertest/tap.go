package schedulertest

import (
	"errors"
	"slices"
	"strings"
	"sync"
)

// Tap stands between an adapter and its commands. It notes them, and spoils one when told to.
type Tap struct {
	mu    sync.Mutex
	lines []string
	// victim is a part of the command lines to spoil.
	victim string
	spoil  spoiling
}

// spoiling gives what becomes of a command's output.
type spoiling func(stdout string) (string, error)

var errSpoiled = errors.New("the master does not answer")

func fails(string) (string, error) { return "", errSpoiled }

func failsAfterPrinting(stdout string) (string, error) { return stdout, errSpoiled }

// isCutShort stops within a line, since only an exit status can tell of a cut between two.
func isCutShort(stdout string) (string, error) {
	return strings.TrimRight(stdout[:len(stdout)/2], "\r\n"), nil
}

// Pass runs a command, given its line. The caller makes an error into a failure of the command.
func (t *Tap) Pass(line string, run func() (stdout string, err error)) (stdout string, err error) {
	t.mu.Lock()
	t.lines = append(t.lines, line)
	victim, spoil := t.victim, t.spoil
	t.mu.Unlock()
	stdout, err = run()
	if spoil == nil || !strings.Contains(line, victim) {
		return stdout, err
	}
	stdout, failure := spoil(stdout)
	if failure != nil {
		return stdout, failure
	}
	return stdout, err
}

// during gives the command lines that f runs. Those with the victim in them are spoiled, unless spoil is nil.
func (t *Tap) during(victim string, spoil spoiling, f func()) []string {
	t.mu.Lock()
	t.lines, t.victim, t.spoil = nil, victim, spoil
	t.mu.Unlock()
	f()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spoil = nil
	return slices.Clone(t.lines)
}
