package providers

import "context"

// Tagger is a Provider that can take over instances which another program launched.
type Tagger interface {
	// Find is Tag that changes nothing. Each Ownership is read from the instance's tags.
	Find(ctx context.Context, instances []Instance) []Tagged
	// Tag finds each instance by its ID or its Ref, and gives it the tags of its
	// Ownership beside those that it has. It may be repeated. There is one result
	// for each instance, in the same order.
	Tag(ctx context.Context, instances []Instance) []Tagged
}

// Tagged is what came of finding or tagging one instance.
type Tagged struct {
	// Instance is as it was found; from Tag, with the Ownership asked for. It is valid
	// beside an error, and may lack its addresses. Its State is Gone if the
	// cloud does not know it, and empty if the cloud could not be asked.
	Instance
	Err *Error
}
