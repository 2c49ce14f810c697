package fleet

// Cause is why a host is on its way back. It is empty for one that is not.
type Cause string

// The causes of a return. Each has a row in causes.
const (
	Idle       Cause = "idle"
	Incomplete Cause = "incomplete" // the rest of its job's hosts cannot be had
	Abnormal   Cause = "abnormal"   // the scheduler cannot reach it
	OverBudget Cause = "over-budget"
	TooOld     Cause = "too-old"
	Oversized  Cause = "oversized"
	Useless    Cause = "useless" // the scheduler starts no job on it
	Ailing     Cause = "ailing"
	AskedBack  Cause = "asked-back"
	Unprepared Cause = "unprepared" // its pre-provisioning hook failed
	TimedOut   Cause = "timed-out"
	Reclaimed  Cause = "reclaimed" // the cloud has given notice
	Lost       Cause = "lost"      // it stopped or ended, and not at our request
)

// relief is a set of things that can call off a drain.
type relief uint8

const (
	byWork    relief = 1 << iota // a job lands on the host, or a plan has one for it
	byContact                    // the scheduler reaches it again
	byBudget                     // a new period or a reload pays for it
	byKeep                       // an administrator keeps it
	byNothing relief = 0
)

// causeRule is all that the fleet needs to know about a cause.
type causeRule struct {
	// rank decides between two causes for one host: the higher replaces the lower.
	rank      int
	calledOff relief
	// blames, if set, counts the return of a host that never worked against its
	// launch. It goes on from "3 launches in a row failed: ".
	blames string
}

var causes = map[Cause]causeRule{
	Idle:       {0, byKeep | byWork, ""},
	Incomplete: {0, byKeep | byWork, "they gave only some of the hosts that a job needs"},
	Abnormal:   {1, byKeep | byContact, ""},
	OverBudget: {2, byKeep | byBudget, ""},
	TooOld:     {3, byKeep, ""},
	Oversized:  {3, byKeep, ""},
	Useless:    {3, byKeep, "their hosts joined, and the scheduler started no job on them"},
	Ailing:     {3, byKeep, ""},
	AskedBack:  {3, byKeep, ""},
	Unprepared: {3, byKeep, "their pre-provisioning script failed"},
	TimedOut:   {3, byKeep, "their hosts never joined"},
	Reclaimed:  {4, byNothing, ""},
	Lost:       {5, byNothing, "their instances ended before they joined"},
}

func (c Cause) calledOff(by relief) bool { return causes[c].calledOff&by != 0 }

func (c Cause) outranks(other Cause) bool { return causes[c].rank > causes[other].rank }
