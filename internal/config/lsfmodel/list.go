package lsfmodel

import (
	"regexp"
	"strconv"
	"strings"
)

// List is a list of hosts, users or other names, in the order written. An empty
// one stands for an absent key, and so has everything.
type List []Entry

// Entry is one word of a list.
type Entry struct {
	// Name has lost the marks below. It may be a keyword, a pattern or a group.
	Name string
	// Not is a leading "~".
	Not bool
	// First is a trailing "!": a candidate for a parallel job's first host.
	First bool
	// Preference is the N of "+N".
	Preference int
	// UnixGroup is a trailing "/". A name without it may be a UNIX group too.
	UnixGroup bool
}

// The keywords of a list.
const (
	All       = "all"
	Others    = "others"
	None      = "none"
	AllRemote = "allremote"
	Default   = "default"
	// External stands for members that LSF learns from its egroup program.
	External = "!"
)

var (
	listWord = regexp.MustCompile(`(?:~\s*)?(?:\[[^][]*\]|[^\s\pZ,"'()~])+`)
	marks    = regexp.MustCompile(`^(.+?)(!?)(?:\+(\d*))?(!?)$`)
)

// ParseList reads a list such as "big+2 node[1-4,7] others ~slow".
func ParseList(text string) List {
	var list List
	for _, word := range listWord.FindAllString(text, -1) {
		var e Entry
		word, e.Not = strings.CutPrefix(word, "~")
		m := marks.FindStringSubmatch(strings.Join(strings.Fields(word), ""))
		if m == nil || word == "-" {
			continue
		}
		e.Name, e.UnixGroup = strings.CutSuffix(m[1], "/")
		e.First = m[2]+m[4] != ""
		e.Preference, _ = strconv.Atoi(m[3]) // none is 0
		list = append(list, e)
	}
	return list
}

// String gives the list as LSF's files have it.
func (l List) String() string {
	words := make([]string, len(l))
	for i, e := range l {
		words[i] = e.Name
		if e.Not {
			words[i] = "~" + words[i]
		}
		if e.UnixGroup {
			words[i] += "/"
		}
		if e.First {
			words[i] += "!"
		}
		if e.Preference > 0 {
			words[i] += "+" + strconv.Itoa(e.Preference)
		}
	}
	return strings.Join(words, " ")
}

// Answer is what the files say to a question. They are ordered, so min is "and"
// and max is "or".
type Answer int

// The answers.
const (
	No Answer = iota
	// Maybe depends on something that the files do not hold.
	Maybe
	Yes
)

func (a Answer) String() string { return [...]string{"no", "maybe", "yes"}[a] }

func yesIf(holds bool) Answer {
	if holds {
		return Yes
	}
	return No
}

// has takes the exclusions from the other entries, or from everything if there
// are no others. It asks covers about each entry that is not a keyword.
func (l List) has(covers func(Entry) Answer) Answer {
	in, out, includes := No, No, false
	for _, e := range l {
		var a Answer
		switch e.Name {
		case All, Others:
			a = Yes
		case None, AllRemote:
		case External:
			a = Maybe
		default:
			a = covers(e)
		}
		if e.Not {
			out = max(out, a)
		} else {
			in, includes = max(in, a), true
		}
	}
	if !includes {
		in = Yes
	}
	return min(in, Yes-out)
}

// groupWalk answers one question about nested groups. It visits each once, so a
// group that holds itself adds nothing.
type groupWalk map[string]Answer

func (w groupWalk) visit(name string, members List, covers func(Entry) Answer) Answer {
	if _, seen := w[name]; !seen {
		w[name] = No
		if len(members) > 0 {
			w[name] = members.has(covers)
		}
	}
	return w[name]
}
