package script

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// batchSizes gives the size of a machine's batch by how many returns of it have
// been tried. A plug-in may fail a whole batch for one machine and not say which,
// so each new try uses smaller batches.
var batchSizes = []int{1000, 32, 1}

// Terminate implements [providers.Provider].
func (p *provider) Terminate(ctx context.Context, instances []providers.Instance) (failures []*providers.Error) {
	fail := func(id string, cause *providers.Error) {
		if cause != nil {
			e := *cause
			e.InstanceID = id
			failures = append(failures, &e)
		}
	}
	if len(instances) == 0 {
		return nil
	}
	err := p.withBook(ctx, func(b *book) {
		began := time.Now()
		for _, batch := range b.batches(instances) {
			err := tryLater("other hosts are being returned first")
			if time.Since(began) <= maxWait {
				err = p.returnMachines(ctx, batch)
			}
			for _, m := range batch {
				fail(m.ID, err)
			}
		}
	})
	for _, in := range instances {
		fail(in.ID, err)
	}
	return failures
}

// batches leaves out the machines that are gone, or on their way.
func (b *book) batches(instances []providers.Instance) (batches [][]*machine) {
	groups := make([][]*machine, len(batchSizes))
	for _, in := range instances {
		if m := b.findOrAdd(in); m.State != providers.Gone && m.Return == "" {
			n := min(m.Returns, len(groups)-1)
			groups[n] = append(groups[n], m)
		}
	}
	for n, group := range groups {
		slices.SortStableFunc(group, func(a, b *machine) int { return cmp.Compare(a.Returns, b.Returns) })
		batches = slices.AppendSeq(batches, slices.Chunk(group, batchSizes[n]))
	}
	return batches
}

func (p *provider) returnMachines(ctx context.Context, batch []*machine) *providers.Error {
	const op = scriptproto.RequestReturnMachines
	var hosts scriptproto.Hosts
	for _, m := range batch {
		hosts.Machines = append(hosts.Machines, m.host())
	}
	receipt, err := call[scriptproto.Receipt](ctx, &p.caller, op, hosts)
	id := idOf(receipt)
	if err == nil && id == "" && receipt.Status != scriptproto.Complete {
		err = p.refusal(op, cmp.Or(receipt.Message, receipt.Error))
	}
	if err != nil && (err.Class == providers.Throttle || err.Code == codeUnusable) {
		return err // no machine is to blame
	}
	if err != nil && err.Class == providers.Auth {
		// It may be for one machine, so the batches shrink. It says nothing of whether
		// a machine exists, so it does not count towards giving up on one.
		for _, m := range batch {
			m.Returns = max(m.Returns, min(m.Returns+1, len(batchSizes)-1))
		}
		return err
	}
	for _, m := range batch {
		m.Returns++
		switch {
		case err != nil:
		case id == "":
			m.end() // nothing was left to end
		default:
			m.Return, m.Since = id, time.Now()
		}
	}
	return err
}

// followReturn applies what getRequestStatus says of a return. A machine that the
// return did not end is listed in its old state, so the broker returns it again.
func (p *provider) followReturn(machines []*machine, status scriptproto.Request) {
	results := map[string]scriptproto.Result{}
	for _, m := range status.Machines {
		results[identity(m.Host)] = p.resultOf(m)
	}
	isFinished := p.isFinished(status)
	for _, m := range machines {
		switch result, reported := results[m.ID]; {
		case result == scriptproto.Succeed:
			m.end()
		case result != scriptproto.Fail && !isFinished:
		case m.Reclaimed && (status.Status == scriptproto.Complete || m.Returns > len(batchSizes)):
			m.end()
		case !reported && status.Status == scriptproto.Complete && m.Returns > len(batchSizes):
			p.warn("ReturnUnconfirmed", "%d returns of %s were each said to be complete, and none named it; it is kept, and returned again. "+
				"If the cloud does not have it: %s", m.Returns, m.ID, p.howToForget(m.ID))
			m.Return = ""
		default:
			m.Return = ""
		}
	}
}
