package aws

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	// terminateBatch is half of what EC2 takes, as AWS advises.
	terminateBatch = 500
	// maxDenials limits the repeats of a batch. IAM denies one instance at a time,
	// such as one that lost its tag. After this many, the denial is taken to be for all.
	maxDenials = 8
)

// Terminate implements [providers.Provider].
func (p *provider) Terminate(ctx context.Context, instances []providers.Instance) []*providers.Error {
	byID := make(map[string]providers.Instance, len(instances))
	for _, i := range instances {
		byID[i.ID] = i
	}
	var errs []*providers.Error
	for batch := range slices.Chunk(sortedIDs(byID), terminateBatch) {
		errs = append(errs, callSkippingBadIDs(batch, func(ids []string) error {
			out, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
			if err == nil && out.TerminatingInstances == nil {
				return unreadable("TerminateInstances")
			}
			return err
		})...)
	}
	return slices.DeleteFunc(errs, unknownID)
}

// sortedIDs leaves out the empty ID, which EC2 could take to mean "all".
func sortedIDs(byID map[string]providers.Instance) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(byID)), func(id string) bool { return id == "" })
}

func unknownID(e *providers.Error) bool { return e.Code == codeUnknownID || e.Code == codeMalformedID }

// callSkippingBadIDs makes a call that EC2 refuses whole if one ID is bad. It
// repeats the call without the bad IDs, and returns an error for each of them.
// They are those that the refusal names; if it names none, it bisects the list.
func callSkippingBadIDs(ids []string, call func(ids []string) error) []*providers.Error {
	var errs []*providers.Error
	for denials := 0; len(ids) > 0; {
		err := call(ids)
		if err == nil {
			break
		}
		cause := failed(err)
		bad, rest := ids, []string(nil)
		switch in, others := named(ids, cause.Message); {
		case len(in) > 0 && concernsInstance(cause):
			bad, rest = in, others
		case len(in) > 0 && denied(cause) && denials < maxDenials:
			bad, rest, denials = in, others, denials+1
		case len(ids) > 1 && concernsInstance(cause):
			half := len(ids) / 2
			return slices.Concat(errs, callSkippingBadIDs(ids[:half], call), callSkippingBadIDs(ids[half:], call))
		}
		for _, id := range bad {
			e := *cause
			e.InstanceID = id
			errs = append(errs, &e)
		}
		ids = rest
	}
	return errs
}

func concernsInstance(e *providers.Error) bool {
	return unknownID(e) || e.Code == "OperationNotPermitted" || e.Code == "IncorrectInstanceState"
}

// named divides ids into those that a message names, and the rest.
func named(ids []string, message string) (in, rest []string) {
	words := strings.FieldsFunc(message, func(r rune) bool { return r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, id := range ids {
		if slices.Contains(words, id) {
			in = append(in, id)
		} else {
			rest = append(rest, id)
		}
	}
	return in, rest
}
