//go:build !linux

package node

import "errors"

func cover(string, string) error { return errors.New("only Linux can mount a copy over it") }
