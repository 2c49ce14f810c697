package fleet

// Termination is how far the ending of a host's instance has got.
type Termination string

// The states of a termination.
const (
	// NotSent is the state of every host until it is returning and may be ended.
	NotSent Termination = ""
	// ConsoleDue and ReadingConsole delay the end of a host that did not join,
	// until its boot output has been read.
	ConsoleDue     Termination = "console-due"
	ReadingConsole Termination = "reading-console"
	// Sent has a terminate call under way.
	Sent Termination = "sent"
	// Accepted means that the cloud has said yes, and not shown otherwise since.
	Accepted Termination = "accepted"
)

func (t Termination) awaitsConsole() bool { return t == ConsoleDue || t == ReadingConsole }

// afterAcceptance follows the cloud's word that the instance is ending. A
// console that is being read is still waited for, as its error is still to be reported.
func (t Termination) afterAcceptance() Termination {
	if t.awaitsConsole() {
		return t
	}
	return Accepted
}

// afterRefusal follows a terminate call that failed. A snapshot may have shown
// meanwhile that it took effect all the same.
func (t Termination) afterRefusal() Termination {
	if t == Sent {
		return NotSent
	}
	return t
}

// afterSeenAlive follows a snapshot which shows that the cloud said yes and did nothing.
func (t Termination) afterSeenAlive() Termination {
	if t == Accepted {
		return NotSent
	}
	return t
}

// afterRestart has a call that was under way made again.
func (t Termination) afterRestart() Termination {
	switch t {
	case ReadingConsole:
		return ConsoleDue
	case Sent:
		return NotSent
	case NotSent, ConsoleDue, Accepted:
	}
	return t
}
