package lsfconf

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// The limits on #INCLUDE, for one file with all that it includes.
const (
	maxIncludeDepth  = 16
	maxIncludes      = 1000
	maxIncludedBytes = 64 << 20
)

// Reader says how a file is to be read. Its zero value follows no directive, and
// takes every fault for an error.
type Reader struct {
	// Path is the file's. Settings, rows, sections and problems carry it, or that of
	// the included file in which they stand.
	Path string
	// Read, if set, has #INCLUDE and #if followed. It gives an included file.
	Read func(path string) ([]byte, error)
	// Folder, if set, is where a relative include is sought if it does not lie
	// beside the file that names it.
	Folder string
	// MayLackIncludes makes an include that fails a warning.
	MayLackIncludes bool
	// Now chooses the branches of "#if time(...)".
	Now time.Time
	// Saw, if set, is told of every time rule, in whatever branch.
	Saw func(TimeRule)
	// Matters, if set, says whether it is an error to lose a line. Otherwise that warns.
	Matters func(line string) bool
}

// To LSF these are not comments. "# if" and "#if you like" are.
var (
	include      = regexp.MustCompile(`^#(?i:include)[\s\pZ]*"([^"]+)"(.*)`)
	looseInclude = regexp.MustCompile(`^#(?i:include)(?:[\s\pZ]*["'<“‘]|[\s\pZ]+\S*[/.]\S+$)`)
	ifTime       = regexp.MustCompile(`^#(?i:if)\b([\s\pZ!(]*(?:(?i:time)[\s\pZ]*[(\d]|\w+\(\d).*)`)
	laterBranch  = regexp.MustCompile(`^#(?i:(elif|else\s*if)|(else)|endif)\b(.*)`)
)

// choice is an #if whose #endif is still to come.
type choice struct {
	at line
	// skipping says that the present branch is not in force, and taken that one has been.
	skipping, taken, sawElse bool
	// faults are errors if any line of any branch matters.
	faults  []problem.Problem
	matters bool
}

// skipping reports whether the present line is in a branch that is not in force.
func (p *parser) skipping() bool { return len(p.choices) > 0 && p.choices[len(p.choices)-1].skipping }

// guard notes that the open choices decide on a line that matters.
func (p *parser) guard() {
	if len(p.choices) > 0 {
		p.choices[len(p.choices)-1].matters = true
	}
}

// directive acts on a line if it is one. The first outer choices are those of the
// files that include this one.
func (p *parser) directive(l line, outer int) bool {
	if !strings.HasPrefix(l.text, "#") {
		return false
	}
	included, opened, later := include.FindStringSubmatch(l.text), ifTime.FindStringSubmatch(l.text), laterBranch.FindStringSubmatch(l.text)
	switch {
	case p.Read == nil:
		if included != nil {
			p.warnf(l, "#INCLUDE is not followed here; put what ebroker should see in this file")
		} else if opened != nil {
			p.warnf(l, "time windows are not followed here; every branch is read, and the last value of a key wins")
		}
		return false
	case included != nil:
		p.include(l, included[1], withoutComment(included[2]) != "")
	case looseInclude.MatchString(l.text):
		p.warnf(l, `this is taken for a comment; to include a file, write #INCLUDE "path"`)
	case opened != nil:
		p.choices = append(p.choices, &choice{at: l, taken: p.skipping()})
		p.branch(l, opened[1])
	case later == nil:
		return false
	case len(p.choices) == outer:
		if rest := withoutComment(later[3]); rest == "" || strings.Contains(rest, "(") {
			p.warnf(l, `this line is taken for a comment, since no "#if time(...)" is open in this file`)
		}
		return false
	case later[1] != "":
		p.branch(l, later[3])
	case later[2] != "":
		p.enter(l, true).sawElse = true
	default:
		p.closeChoice()
	}
	return true
}

func withoutComment(text string) string {
	text, _, _ = strings.Cut(text, "#")
	return trim(text)
}

// branch starts one that has a rule. A rule that cannot be read never holds.
func (p *parser) branch(l line, text string) {
	rule, err := ParseTimeRule(withoutComment(text))
	c := p.enter(l, err == nil && rule.Holds(p.Now))
	if err != nil {
		c.faults = append(c.faults, l.problem("this time rule cannot be read, and so never holds: %v", err))
	} else if p.Saw != nil {
		p.Saw(rule)
	}
}

func (p *parser) enter(l line, holds bool) *choice {
	c := p.choices[len(p.choices)-1]
	if c.sawElse {
		c.faults = append(c.faults, l.problem("this branch comes after the #else of the #if on line %d, and so is never in force", c.at.number))
	}
	c.skipping, c.taken = c.taken || !holds, c.taken || holds
	return c
}

func (p *parser) closeChoice() {
	c := p.choices[len(p.choices)-1]
	p.choices = p.choices[:len(p.choices)-1]
	for _, fault := range c.faults {
		p.add(fault, c.matters)
	}
	if c.matters {
		p.guard()
	}
}

// closeChoices ends those that a file has left open.
func (p *parser) closeChoices(outer int) {
	for len(p.choices) > outer {
		c := p.choices[len(p.choices)-1]
		c.faults = append(c.faults, c.at.problem("this #if has no #endif; is it missing, or the file cut short?"))
		p.closeChoice()
	}
}

// include reads the file even in a branch that is not in force, so that its time
// rules are known from the start. A line that goes on in words, and names no file, is a comment.
func (p *parser) include(l line, name string, goesOn bool) {
	path, data, err := p.fetch(l.file, name)
	if goesOn && errors.Is(err, fs.ErrNotExist) {
		if strings.ContainsAny(name, "/.") {
			p.warnf(l, "this is taken for a comment, since words follow the name and there is no file %.200q", name)
		}
		return
	}
	if err != nil {
		p.add(l.problem("#INCLUDE %.200q: %v", name, err), !p.MayLackIncludes)
		return
	}
	p.including = append(p.including, l.file)
	p.scan(path, data)
	p.including = p.including[:len(p.including)-1]
}

func (p *parser) fetch(from, name string) (path string, data []byte, err error) {
	path = filepath.Clean(name)
	if !filepath.IsAbs(name) {
		path = filepath.Join(filepath.Dir(from), name)
	}
	p.includes++
	switch {
	case path == from || slices.Contains(p.including, path):
		return "", nil, errors.New("the file includes itself")
	case len(p.including) >= maxIncludeDepth:
		return "", nil, fmt.Errorf("includes may nest only %d deep", maxIncludeDepth)
	case p.includes > maxIncludes:
		return "", nil, fmt.Errorf("one file may lead to only %d includes", maxIncludes)
	}
	data, err = p.Read(path)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(name) && p.Folder != "" {
		path = filepath.Join(p.Folder, name)
		data, err = p.Read(path)
	}
	p.includedBytes += len(data)
	switch {
	case err != nil:
		return "", nil, fmt.Errorf("the file cannot be read: %w", err)
	case p.includedBytes > maxIncludedBytes:
		return "", nil, fmt.Errorf("one file may include only %d MiB", maxIncludedBytes>>20)
	}
	return path, data, nil
}
