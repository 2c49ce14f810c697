package config

import (
	"cmp"
	"slices"

	"github.com/ebroker-project/ebroker/internal/syntax/problem"
)

// Problems are grouped by file, and in order of line.
type Problems []problem.Problem

// HasErrors reports whether the configuration must be refused.
func (all Problems) HasErrors() bool {
	return slices.ContainsFunc(all, problem.Problem.IsError)
}

// tidied orders the problems, and drops the repeats that a file read for
// several providers gives. It is never nil, so that its JSON is a list.
func (all Problems) tidied() Problems {
	tidy, seen, rank := Problems{}, map[problem.Problem]bool{}, map[string]int{}
	for _, p := range all {
		if _, ok := rank[p.File]; !ok {
			rank[p.File] = len(rank)
		}
		if !seen[p] {
			tidy, seen[p] = append(tidy, p), true
		}
	}
	slices.SortStableFunc(tidy, func(a, b problem.Problem) int {
		return cmp.Or(cmp.Compare(rank[a.File], rank[b.File]), cmp.Compare(a.Line, b.Line))
	})
	return tidy
}
