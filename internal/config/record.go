package config

import (
	"math"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/config/lsfmodel"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// record is a row of a table or a section of KEY = value lines, which LSF often
// takes alike. Its faults only warn.
type record struct {
	place
	lines lsfconf.Settings
}

func newRecord(at place, lines lsfconf.Settings) record { return record{at.advisory(), lines} }

// records gives those of every section with the name.
func (f sectionFile) records(section string) []record {
	var records []record
	for _, s := range f.sections {
		if !s.Is(section) {
			continue
		}
		if len(s.Settings) > 0 {
			records = append(records, newRecord(f.at(s.File, s.Line), s.Settings))
		}
		for _, row := range s.Rows {
			var lines lsfconf.Settings
			for _, column := range s.Columns {
				lines = append(lines, lsfconf.Setting{Key: column, Value: s.Field(row, column), Line: row.Line})
			}
			records = append(records, newRecord(f.at(row.File, row.Line), lines))
		}
	}
	return records
}

// value is empty for the "-" and "()" that stand for a default.
func (r record) value(key string) setting {
	found, ok := r.lines.Get(key)
	if !ok {
		return setting{r.place, key, ""}
	}
	if found.Value == "-" || found.Value == "()" {
		found.Value = ""
	}
	return setting{r.at(found.File, found.Line), key, found.Value}
}

func (r record) list(key string) lsfmodel.List { return lsfmodel.ParseList(r.value(key).value) }

func (r record) name(key string) (string, bool) {
	s := r.value(key)
	if !s.set() {
		s.warnf("this is ignored, because it has no %s", key)
	}
	return s.value, s.set()
}

// count is nil where there is no limit.
func (s setting) count() *int {
	if n := s.number(0, maxCount, -1); n >= 0 {
		return &n
	}
	return nil
}

// slots is a count, or "!" for one to each CPU.
func (s setting) slots() (count *int, perCPU bool) {
	if s.value == "!" {
		return nil, true
	}
	return s.count(), false
}

// fraction is nil where there is no limit.
func (s setting) fraction() *float64 {
	n, err := strconv.ParseFloat(s.value, 64)
	if err == nil && n >= 0 && !math.IsInf(n, 0) {
		return &n
	}
	if s.set() {
		s.warnf("%s is %.60q, but must be a number from 0 up", s.key, s.value)
	}
	return nil
}
