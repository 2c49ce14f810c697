package resreq

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Affinity is the processors that each task is bound to. The zero value asks for none.
type Affinity struct {
	// Units is a number of cores or threads.
	Units int
	// Socket says that a task takes sockets or NUMA nodes whole. SocketForJob says
	// that no other job may share those in which it has its cores.
	Socket, SocketForJob bool
}

// maxUnits is more processors than any host has.
const maxUnits = 1 << 20

var (
	processorUnits = regexp.MustCompile(`^(thread|core|socket|numa)(?:\((\d+)(?:,(.*))?\))?(?:\*(\d+))?$`)
	exclusiveLevel = regexp.MustCompile(`exclusive=\((?:socket|numa)\b([^)]*)`)
)

// readAffinity reads "core(4,same=socket)*2:cpubind=core". Only the units take room.
func readAffinity(body string) (a Affinity, err error) {
	for term := range strings.SplitSeq(strings.ToLower(strings.Join(strings.Fields(body), "")), ":") {
		m := processorUnits.FindStringSubmatch(term)
		if m == nil {
			if key, _, _ := strings.Cut(term, "="); key != "" && (key == term || !isName(key)) {
				return a, errors.New("expected a unit such as core(4), or an option such as cpubind=core")
			}
			continue
		}
		each, _ := strconv.ParseFloat(cmp.Or(m[2], "1"), 64) // they are digits
		times, _ := strconv.ParseFloat(cmp.Or(m[4], "1"), 64)
		if units := each * times; !(units >= 1 && units <= maxUnits) {
			return a, errors.New("no host has that number of processors")
		}
		a = Affinity{Units: int(each * times)}
		switch level := exclusiveLevel.FindStringSubmatch(m[3]); {
		case m[1] == "socket" || m[1] == "numa":
			a = Affinity{Units: 1, Socket: true}
		case level != nil:
			a.SocketForJob = strings.Contains(level[1], "alljobs")
		}
	}
	return a, nil
}
