package lsf

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// readTable yields the named columns of each row. A value may hold spaces only
// beyond the last of them. A name that ends in "?" may be missing, and its value is then "".
func readTable(r *bufio.Reader, columns []string, yield func(values []string) error) error {
	var places []int
	values := make([]string, len(columns))
	return eachLine(r, func(line string) error {
		fields := strings.Fields(line)
		if places == nil {
			for _, name := range columns {
				name, optional := strings.CutSuffix(name, "?")
				places = append(places, slices.Index(fields, name))
				if !optional && !slices.Contains(fields, name) {
					return unexpectedError{line}
				}
			}
			return nil
		}
		if len(fields) == 0 {
			return nil
		}
		for i, place := range places {
			switch {
			case place < 0 || (place >= len(fields) && strings.HasSuffix(columns[i], "?")):
				values[i] = ""
			case place >= len(fields):
				return fmt.Errorf("%.100q has no %s", line, columns[i])
			case strings.HasPrefix(fields[place], "("): // a list, which is the last column
				values[i] = strings.Join(fields[place:], " ")
			default:
				values[i] = fields[place]
			}
		}
		return yield(values)
	})
}

// errNoRecords is an empty JSON list. A command that fails may print one too, so the
// caller checks stderr.
var errNoRecords = errors.New("listed nothing")

// readRecords yields the records of {"COMMAND":..., total: N, "RECORDS":[...]}
// one by one. Beside each is the reason why some of it could not be read, if any.
func readRecords[T any](r *bufio.Reader, total string, yield func(record *T, flaw error) error) error {
	if head, _ := r.Peek(256); !strings.HasPrefix(strings.TrimSpace(string(head)), "{") {
		line, _, _ := strings.Cut(string(head), "\n")
		return unexpectedError{line}
	}
	d := newDecoder(r)
	promised, found := -1, -1
	_, err := d.Token()
	for err == nil && d.More() {
		var name json.Token
		name, err = d.Token()
		switch name {
		case total:
			err = d.Decode(&promised)
		case "RECORDS":
			found, err = decodeEach(d, yield)
		case nil:
		default:
			err = d.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = d.Token()
	}
	switch {
	case errors.Is(err, errLong):
		return fmt.Errorf("the JSON value near byte %d: %w", d.InputOffset(), errLong)
	case err != nil:
		return fmt.Errorf("the JSON is cut off or damaged near byte %d: %w", d.InputOffset(), err)
	case found != promised || found < 0:
		return fmt.Errorf("%s is %d, and there are %d RECORDS", total, promised, found)
	case found == 0:
		return errNoRecords
	}
	return nil
}

// newDecoder fails on a value over maxLine, since it holds each whole.
func newDecoder(r io.Reader) *json.Decoder {
	f := &boundedInput{r: r}
	f.decoder = json.NewDecoder(f)
	return f.decoder
}

// boundedInput lets a decoder read at most maxLine bytes beyond what it has
// consumed.
type boundedInput struct {
	r       io.Reader
	decoder *json.Decoder
	given   int64
}

func (f *boundedInput) Read(p []byte) (int, error) {
	room := maxLine - (f.given - f.decoder.InputOffset())
	if room <= 0 {
		return 0, errLong
	}
	n, err := f.r.Read(p[:min(int64(len(p)), room)])
	f.given += int64(n)
	return n, err
}

func decodeEach[T any](d *json.Decoder, yield func(*T, error) error) (n int, err error) {
	if open, err := d.Token(); err != nil || open != json.Delim('[') {
		return 0, errors.Join(errors.New("RECORDS is not a list"), err)
	}
	var record, blank T
	for ; d.More(); n++ {
		record = blank
		flaw := d.Decode(&record)
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](flaw); flaw != nil && !mistyped {
			return n, flaw
		}
		if err := yield(&record, flaw); err != nil {
			return n, fmt.Errorf("record %d: %w", n+1, err)
		}
	}
	_, err = d.Token()
	return n, err
}

// count reads a number that is not negative.
func count(text string) (n int, ok bool) {
	u, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false
	}
	return int(u), true
}

// value is a field, or "" where LSF shows that it is not set.
func value(field string) string {
	field = strings.TrimSpace(field)
	if field != "-" {
		return field
	}
	return ""
}
