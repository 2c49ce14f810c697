package gridengine

import "strings"

// reasonKind says whether more hosts would cure what the scheduler says of a job.
// Of several messages, the highest kind counts.
type reasonKind int

const (
	curable reasonKind = iota
	unknown
	incurable
)

// wordings has a part of each message of 8.1.9's scheduler. The first that fits counts.
var wordings = []struct {
	part string
	kind reasonKind
}{
	{"no access to PE", incurable},
	{"queues are non requestable", incurable},
	{"ckpt object not found", incurable},
	{"invalid dynamical limit", incurable},

	// We do not read -ckpt or -now, so we cannot tell whether a queue that borrows would do.
	{"not in ckpt list", unknown},
	{"not of type checkpointing", unknown},
	{"not of type interactive", unknown},

	// These are about the hosts that there are, or about what we check ourselves.
	{"cannot run at host ", curable},
	{"cannot run on host ", curable},
	{"cannot run in queue ", curable},
	{"cannot run in PE ", curable},
	{"cannot run globally ", curable},
	{"exceeds limit ", curable},
	{"total slots of PE ", curable},
	{"not available for parallel job", curable},
	{"allocation rule is not suitable", curable},
	{"no matching PE", curable},
	{"dropped because of insufficient slots", curable},
	{"'forced' resource", curable},
	{"has no permission for ", curable},
	{"have the correct project", curable},
	{"excluded project list", curable},
	{"more slots than available", curable},
	{"is in hold state", curable},
	{"is in error state", curable},
	{"information not available", curable},
	{"queue instance ", curable},
	{"queues dropped because ", curable},
	{"no queues remaining ", curable},
	{"dropped because of hold", curable},
	{"dropped because of error state", curable},
	{"dropped because of job dependencies", curable},
	{"dropped because of user limitations", curable},
	{"execution time not reached", curable},
	{"max_aj_instances", curable},
	{"job filter", curable},
}

func kindOf(message string) reasonKind {
	message = strings.ToLower(message)
	for _, w := range wordings {
		if strings.Contains(message, strings.ToLower(w.part)) {
			return w.kind
		}
	}
	return unknown
}
