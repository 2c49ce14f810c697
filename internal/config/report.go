package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/problem"
	"github.com/ebroker-project/ebroker/providers"
)

// report gathers the problems of one run.
type report struct {
	problems Problems
	pending  Pending
	files    Files
	// frozen says that files are taken from those kept, and not from the disk.
	frozen bool
}

// close gives the problems, with the files under dir named from there. Those
// of a peer keep their full names, even if its folder lies under dir.
func (r *report) close(dir, peerDir string) Problems {
	for i, p := range r.problems {
		ofPeer := len(peerDir) > len(dir) && strings.HasPrefix(p.File, peerDir+"/")
		if dir != "" && !ofPeer {
			r.problems[i].File = strings.TrimPrefix(p.File, dir+"/")
		}
	}
	return r.problems.tidied()
}

// place is somewhere in a file, about which problems can be reported.
type place struct {
	report *report
	file   string
	line   int
	// subject starts each message, as in `template "gpu": `.
	subject string
	// isStrict makes each warning an error, where it would mean that a limit is lost.
	isStrict bool
	// isAdvisory makes each error a warning, in what is LSF's business and not ours.
	isAdvisory bool
}

func (r *report) in(file string) place { return place{report: r, file: file} }

func (p place) on(line int) place {
	p.line = line
	return p
}

// at is a line of a file that this one includes, or with no name of this one.
func (p place) at(file string, line int) place {
	p.file, p.line = cmp.Or(file, p.file), line
	return p
}

// cite names another place in a message about this one.
func (p place) cite(other place) string {
	if other.file == p.file {
		return fmt.Sprint("line ", other.line)
	}
	return fmt.Sprintf("line %d of %s", other.line, filepath.Base(other.file))
}

func (p place) strict() place {
	p.isStrict = true
	return p
}

func (p place) lenient() place {
	p.isStrict = false
	return p
}

func (p place) advisory() place {
	p.isAdvisory = true
	return p
}

func (p place) about(kind, name string) place {
	p.subject = fmt.Sprintf("%s %.60q: ", kind, name)
	return p
}

func (p place) warnf(format string, args ...any) {
	p.add(problem.Warning, fmt.Sprintf(format, args...))
}

func (p place) errorf(format string, args ...any) {
	p.add(problem.Error, fmt.Sprintf(format, args...))
}

func (p place) add(severity problem.Severity, message string) {
	if p.isStrict {
		severity = problem.Error
	} else if p.isAdvisory {
		severity = problem.Warning
	}
	p.report.problems = append(p.report.problems, problem.Problem{Severity: severity, File: p.file, Line: p.line, Message: p.subject + message})
}

// unfilled warns if key's value holds a placeholder.
func (p place) unfilled(key, value string) bool {
	mark := lenientjson.Placeholder(value)
	if mark != "" {
		p.warnf("%s: unfilled placeholder %.60q; put the real value in its place", key, mark)
	}
	return mark != ""
}

func (p place) duplicate(key string, earlier place) {
	p.warnf("duplicate key %s overrides the one on %s; remove one of them", key, p.cite(earlier))
}

func (p place) unknown(key string, known []string) {
	p.warnf("unknown key %.60q; %s", key, cmp.Or(didYouMean(key, known), "it has no effect"))
}

func didYouMean(name string, known []string) string {
	if nearest := lenientjson.Nearest(name, known); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return ""
}

// object is a place that holds a JSON object, whose keys give problems their
// lines. It is the [providers.Reporter] that drivers are handed.
type object struct {
	place
	node *lenientjson.Value
	// unusable takes the first reason for which a template cannot be launched.
	unusable *string
}

func (p place) object(node *lenientjson.Value) object {
	return object{p.on(node.Line), node, new(string)}
}

// key is the place of a key, or of the object if it lacks the key.
func (o object) key(key string) place {
	if v := o.node.Get(key); v != nil {
		return o.on(v.Line)
	}
	return o.place
}

// child is the object under a key. Its node is nil if there is none.
func (o object) child(key string) object {
	o.place, o.node = o.key(key), o.node.Get(key)
	return o
}

// decode is [lenientjson.Decode], with the problems reported.
func (o object) decode(targets ...any) { o.relay(lenientjson.Decode(o.node, targets...)) }

// relay reports a parser's problems, each on its own line of the place's file.
func (p place) relay(problems []problem.Problem) {
	for _, found := range problems {
		p.at(found.File, found.Line).add(found.Severity, found.Message)
	}
}

func (o object) Warnf(key, format string, args ...any)  { o.key(key).warnf(format, args...) }
func (o object) Errorf(key, format string, args ...any) { o.key(key).errorf(format, args...) }

func (o object) Unusablef(key, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	*o.unusable = cmp.Or(*o.unusable, reason)
	o.key(key).warnf("%s (no host is launched from it until this is mended)", reason)
}

func (o object) In(file string, line int) providers.Reporter {
	o.file, o.line, o.node = file, line, nil
	return o
}
