package resreq

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Span says how a job's slots are spread over hosts. The zero value says nothing.
type Span struct {
	// OneHost is hosts=1. Free is hosts=-1, which sets a queue's span aside.
	OneHost, Free bool
	// PTile is the slots on each host, or 0. Full is ptile='!': as many as the host has.
	PTile int
	Full  bool
	// Tiles come before those, on the hosts of one type or model.
	Tiles []Tile
	// Block, if set, is a number of which each host's slots are a multiple.
	Block int
}

// Tile is the slots on each host of a type or model.
type Tile struct {
	Name  string
	Slots int
}

// IsZero reports whether the span says nothing.
func (s *Span) IsZero() bool { return !s.OneHost && !s.Free && !s.tiled() && s.Block == 0 }

func (s *Span) tiled() bool { return s.PTile > 0 || s.Full || len(s.Tiles) > 0 }

var errPTile = errors.New("ptile must be a number of slots, '!', or a list such as '!',LINUX:2")

func (s *Span) read(body string) error {
	// A colon parts two keys, and also a type from its number of slots.
	for term := range terms(typeAndSlots.ReplaceAllString(body, "$1*$2")) {
		key, val := cutTerm(term)
		if val == "" && s.tiled() && key != "stripe" {
			key, val = "ptile", term
		}
		switch key {
		case "hosts":
			if val != "1" && val != "-1" {
				return errors.New("hosts must be 1 or -1")
			}
			s.OneHost, s.Free = val == "1", val == "-1"
		case "ptile":
			if err := s.addTile(val); err != nil {
				return err
			}
		case "block":
			n, err := strconv.ParseInt(val, 10, 32)
			if err != nil || n < 1 {
				return errors.New("block must be a number of slots")
			}
			s.Block = int(n)
		case "stripe", "gtile":
		default:
			return fmt.Errorf("unknown key %q; expected hosts or ptile", clip(key))
		}
	}
	if s.OneHost && s.tiled() {
		return errors.New("hosts=1 and ptile contradict each other")
	}
	return nil
}

var typeAndSlots = regexp.MustCompile(`([A-Za-z_][\w.-]*)\s*:\s*(\d+)\b`)

func (s *Span) addTile(text string) error {
	if strings.Trim(text, `'"\`) == "!" {
		s.Full = true
		return nil
	}
	name, slots, named := strings.Cut(text, "*")
	if !named {
		slots = name
	}
	n, err := strconv.ParseInt(slots, 10, 32)
	switch {
	case err != nil || n < 1:
		return errPTile
	case len(s.Tiles) == maxWays:
		return errTooManyWays
	case named:
		s.Tiles = append(s.Tiles, Tile{name, int(n)})
	default:
		s.PTile = int(n)
	}
	return nil
}
