package aws

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/ebroker-project/ebroker/providers"
)

const (
	// terminateBatch is half of what EC2 takes, as AWS advises.
	terminateBatch = 500
	// maxTerminateDenials is well within EC2's burst of calls.
	maxTerminateDenials = 64
)

// Terminate implements [providers.Provider].
func (p *provider) Terminate(ctx context.Context, instances []providers.Instance) []*providers.Error {
	byID := make(map[string]providers.Instance, len(instances))
	for _, i := range instances {
		byID[i.ID] = i
	}
	var errs []*providers.Error
	for batch := range slices.Chunk(sortedIDs(byID), terminateBatch) {
		errs = append(errs, callSkippingBadIDs(batch, maxTerminateDenials, func(ids []string) error {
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
//
// IAM denies one instance at a time, such as one that lost its tag. After
// maxDenials repeats for that cause, a denial is taken to be for all.
func callSkippingBadIDs(ids []string, maxDenials int, call func(ids []string) error) []*providers.Error {
	var errs []*providers.Error
	batches := [][]string{ids}
	for denials := 0; len(batches) > 0; {
		batch := batches[0]
		batches = batches[1:]
		if len(batch) == 0 {
			continue
		}
		err := call(batch)
		if err == nil {
			continue
		}
		cause := failed(err)
		mayConcernSome := concernsInstance(cause)
		if denied(cause) && denials < maxDenials {
			mayConcernSome = true
			denials++
		}
		bad := batch
		switch in, rest := named(batch, cause.Message); {
		case mayConcernSome && len(in) > 0:
			bad, batches = in, append(batches, rest)
		case mayConcernSome && len(batch) > 1:
			half := len(batch) / 2
			bad, batches = nil, append(batches, batch[:half], batch[half:])
		}
		for _, id := range bad {
			e := *cause
			e.InstanceID = id
			errs = append(errs, &e)
		}
	}
	return errs
}

func concernsInstance(e *providers.Error) bool {
	return unknownID(e) || e.Code == "OperationNotPermitted" || e.Code == "IncorrectInstanceState"
}

// named divides ids into those that a message names, and the rest.
func named(ids []string, message string) (in, rest []string) {
	words := wordsOf(message)
	for _, id := range ids {
		if slices.Contains(words, id) {
			in = append(in, id)
		} else {
			rest = append(rest, id)
		}
	}
	return in, rest
}
