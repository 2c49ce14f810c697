package providers

import (
	"context"
	"time"
)

// Successor is a Provider that cannot find instances by itself, and can be told
// of those that its scripts launched for another daemon.
type Successor interface {
	// Inherit has later snapshots show some requests' instances. It may be
	// repeated, and takes each request only once.
	Inherit(ctx context.Context, requests []Inherited) error
	// NotInherited gives those that Inherit would take, and changes nothing.
	NotInherited(requests []Inherited) []Inherited
}

// Inherited is a request that another daemon made of a provider's scripts.
type Inherited struct {
	ID        string
	Ownership Ownership
	At        time.Time
	Instances []Instance
	// UnderWay says that the scripts are still to be asked how it went.
	UnderWay bool
	// Text is the scripts' own record of it: an element of "requests" in their state file, named File.
	File string
	Text []byte
}
