package slurm

import (
	"fmt"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// reasonKind says whether more hosts would cure a pending reason.
type reasonKind int

const (
	unknown reasonKind = iota
	curable
	incurable
)

// reasonKinds has the reasons of Slurm 22.05 to 26.05, but for those in [reasonOpenings].
var reasonKinds = map[string]reasonKind{
	"None": curable, "Resources": curable, "Priority": curable, "SchedDefer": curable,
	"ReqNodeNotAvail": curable, "NodeDown": curable, "PartitionConfig": curable, "PartitionNodeLimit": curable,

	// We check these ourselves, because Slurm keeps showing them after they have ceased to apply.
	"PartitionDown": curable, "PartitionInactive": curable, "BeginTime": curable, "Licenses": curable, "JobArrayTaskLimit": curable,

	// The job waits for someone, or for another job.
	"JobHeldAdmin": incurable, "JobHeldUser": incurable, "JobHoldMaxRequeue": incurable, "BadConstraints": incurable,
	"Dependency": incurable, "DependencyNeverSatisfied": incurable, "Cleaning": incurable, "Prolog": incurable, "FedJobLock": incurable,
	// It is not allowed.
	"AccountNotAllowed": incurable, "AccountingPolicy": incurable, "InvalidAccount": incurable, "InvalidQOS": incurable,
	"PartitionTimeLimit": incurable, "DeadLine": incurable, "ReservationDeleted": incurable, "ReservationInvalid": incurable,
	// It waits for something that no node brings.
	"BurstBufferOperation": incurable, "BurstBufferResources": incurable, "BurstBufferStageIn": incurable,
	"PowerNotAvail": incurable, "PowerReserved": incurable, "NvidiaImexChannels": incurable,
	"FrontEndDown": incurable, "BlockMaxError": incurable, "BlockFreeAction": incurable,

	// These are about the nodes that there are, and may or may not hold of a new one.
	"Reservation": unknown, "Constraints": unknown, "MaxPoweredUpNodes": unknown, "MpiPortsBusy": unknown,
	// These say how an earlier run ended.
	"SystemFailure": unknown, "JobLaunchFailure": unknown, "NonZeroExitCode": unknown, "RaisedSignal": unknown,
	"TimeLimit": unknown, "InactiveLimit": unknown, "OutOfMemory": unknown,
}

// reasonOpenings are for the families of limits, and for the sentences that stand in
// for a reason's name. The first that fits counts.
var reasonOpenings = []struct {
	opening string
	kind    reasonKind
}{
	{"ReqNodeNotAvail, Reserved for maintenance", unknown},
	{"ReqNodeNotAvail,", curable},
	{"Nodes required for job are DOWN", curable},
	{"QOS", incurable},
	{"Assoc", incurable},
	{"Max", incurable},
	{"Job's QOS not ", incurable},
	{"Job's account not ", incurable},
	{"uid ", incurable},
	{"Reservation ", incurable},
	{"burst buffer/", incurable},
	{"Burst buffer ", incurable},
}

func kindOf(reason string) reasonKind {
	if kind, listed := reasonKinds[reason]; listed {
		return kind
	}
	reason = strings.ReplaceAll(reason, "_", " ") // some sentences are written with these
	for _, r := range reasonOpenings {
		if strings.HasPrefix(reason, r.opening) {
			return r.kind
		}
	}
	return unknown
}

// wording is a job's user and its reason for pending, as squeue prints them.
type wording struct{ user, reason string }

// label is what is made of a wording.
type label struct {
	user, reason string
	kind         reasonKind
	// obstacle is the job's Blocked, where the reason stops it.
	obstacle string
}

// labels keeps each label once, however many jobs have it.
type labels struct {
	all    []label
	places map[wording]int32
}

// place gives a label's index in all.
func (l *labels) place(user, reason string) int32 {
	// A list of the nodes that are unavailable follows some reasons.
	reason, _, _ = strings.Cut(reason, ", UnavailableNodes:")
	if i, known := l.places[wording{user, reason}]; known {
		return i
	}
	i := int32(len(l.all))
	made := label{user: strings.Clone(user), kind: kindOf(reason)}
	l.places[wording{made.user, strings.Clone(reason)}] = i
	if reason != "None" {
		made.reason = scheduler.OneLine(reason)
	}
	made.obstacle = fmt.Sprintf("Slurm gives the reason %.80s", made.reason)
	l.all = append(l.all, made)
	return i
}
