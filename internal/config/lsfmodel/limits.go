package lsfmodel

// Limit is a Limit section of lsb.resources, or one row of it.
type Limit struct {
	// Name is empty where none is given.
	Name  string
	Place Place `json:"-"`

	// A job is bound if all of these have it.
	Users, Queues, Hosts, Projects, Applications, LicenceProjects Consumers

	Slots, Jobs *int
	// SlotsPerProcessor is also 1 for SLOTS = !.
	SlotsPerProcessor *float64
	Mem, Swap, Tmp    *Size
	// Resources is RESOURCE.
	Resources []Amount
}

// Consumers is one side of a limit, such as USERS or PER_USER.
type Consumers struct {
	// List is empty where the limit names none, and so binds all.
	List List
	// Each is PER_: every user, host or queue has the limit, where otherwise they share it.
	Each bool
}

// Size is an amount of memory or disk.
type Size struct {
	// Value is in MB, or with Percent a share of each host's, from 0 to 100.
	Value   float64
	Percent bool
}

// Amount is so much of a resource.
type Amount struct {
	Resource string
	Value    float64
}
