package lsf

import (
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/internal/scheduler"
)

// reasonKind is what one of LSF's pending reasons says about a new host.
type reasonKind int

const (
	unknownReason reasonKind = iota
	// notLookedAt is a job that LSF has yet to schedule.
	notLookedAt
	// notReleased is a job that waits for something else to happen first.
	notReleased
	// incurable would hold on any host.
	incurable
	// wantOfRoom is a host that would do if it were free, so a new one would.
	wantOfRoom
	// wrongHost is a host that the job cannot use. That says nothing of any other.
	wrongHost
)

// reasonKinds go by the words that the releases share. The first to match counts.
var reasonKinds = []struct {
	kind  reasonKind
	words *regexp.Regexp
}{
	{notReleased, anyOf(
		`dependency condition`, `specified start time`, `suspended by .* while pending`, `bstopp?ed`, `to bresume`,
		`time event`, `parent group is (held|inactive)`, `(waiting for|wait for) .*(data|stag(e|ing))`,
	)},
	{wrongHost, anyOf(`remote (queue|cluster|import|schedul)`, `sndjobs_to`)},
	{wantOfRoom, anyOf(`limit defined (on|for) (the )?host`, `per-(host|cpu|processor) `, `host'?s per-user`, `while advance reservation is active`)},
	{incurable, anyOf(
		`limit defined (on|for) (the )?(user|queue|project|cluster|application|licen[sc]e)`, `limit defined cluster.wide`,
		`(queue|user|groups?) has (reached|not enough)`, `per-user job slots of the queue`, `running element limit`,
		`job group .*limit`, `optimum number of running jobs`, `(pre-exec retry|re-?queue) limit`,
		`queue is inactivated`, `before (the )?(queue'?s run window|job'?s termination deadline)`, `(proc|task)limit`,
		`reservation .*(inactive|not (yet )?active|expired|deleted)`, `inactive .*reservation`, `specified (advance )?reservation`,
		`application profile does not exist`, `bad res(ource)? req`, `cannot satisfy compound`, `share account not selected`,
		`checkpoint directory is invalid`, `jobs submitted by root`, `is forwarded to`,
	)},
	{notLookedAt, anyOf(
		`new job is waiting`, `waiting (for|to be) (re-?)?schedul`, `not ready for scheduling`, `requeue the job`, `has been requeued`,
	)},
	{wantOfRoom, anyOf(
		`job slot limit (is )?reached`, `not enough (job slot|slots|hosts|processor)`, `affinity resource requirement`,
		`requirements? for (reserving resource|resource reservation)`, `exclusive (job|execution)`, `just started a job`,
		`load threshold`, `beyond threshold`, `(number of|not enough|insufficient) .*gpu`,
		`(suspended by host load|already suspended by system)`, `(reserved|guarantee).* (job|sla|pool)`, `guarantee.* polic`,
	)},
	{wrongHost, anyOf(
		`requirements? (\(.*\) )?(are |is )?not satisfied`, `no suitable hosts`, `not usable to the queue`, `not specified in job submission`,
		`not a (member of the queue|user-specified host)`, `not used by the queue`, `(same type as the submission|submission host type)`,
		`closed by`, `is locked`, `dispatch windows? (are |is )?closed`, `load info(rmation)? (is )?unavailable`, `lim is unreachable`,
		`(unable to|cannot) reach`, `software license`, `host partition`, `first exec\w* host is not eligible`, `zombie`,
		`no hosts for the job`, `exclusive resource`,
	)},
}

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(strings.Join(patterns, "|"))
}

var (
	hostCount = regexp.MustCompile(`: \d+ hosts?$`)
	// lacking finds the resource in either wording of a reservation that has failed.
	lacking = regexp.MustCompile(`(?:reserving resource \(|reservation .*\(resource: )(\w+)`)
)

// reasons is all that LSF says of why a job pends.
type reasons struct {
	// text is without the number of hosts that each applies to.
	text string
	// blocking is the first that no host would cure, and unreleased says that the job has yet to begin its wait.
	blocking   string
	unreleased bool
	// unconsidered says that LSF has not looked at the job.
	unconsidered, unexplained bool
	// lacks are the resources that could not be reserved, in lower case.
	lacks []string
}

// readReasons weighs a job's reasons together. One that is about the job decides. An
// unknown one about some hosts does not matter if other hosts are only short of room.
func readReasons(all string) (r reasons) {
	var kept []string
	var seen [wrongHost + 1]bool
	for reason := range strings.SplitSeq(all, ";") {
		counted := strings.TrimSpace(reason)
		reason = hostCount.ReplaceAllString(counted, "")
		if reason == "" {
			continue
		}
		kept = append(kept, reason)
		lower := strings.ToLower(reason)
		kind := kindOfReason(lower)
		seen[kind] = true
		if r.blocking == "" && (kind == incurable || kind == notReleased) {
			r.blocking = scheduler.OneLine(reason)
		}
		if m := lacking.FindStringSubmatch(lower); m != nil {
			r.lacks = append(r.lacks, m[1])
		}
		r.unexplained = r.unexplained || (kind == unknownReason && reason == counted)
	}
	r.text, r.unreleased = scheduler.OneLine(strings.Join(kept, "; ")), seen[notReleased]
	r.unexplained = r.unexplained || (seen[unknownReason] && !seen[wantOfRoom])
	r.unconsidered = seen == [len(seen)]bool{notLookedAt: true}
	return r
}

func kindOfReason(lower string) reasonKind {
	for _, k := range reasonKinds {
		if k.words.MatchString(lower) {
			return k.kind
		}
	}
	return unknownReason
}
