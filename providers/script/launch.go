package script

import (
	"cmp"
	"context"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
)

// Launch implements [providers.Provider]. Its instances come with later snapshots.
func (p *provider) Launch(ctx context.Context, l providers.Launch) (providers.Launched, error) {
	var id string
	var failure *providers.Error
	err := p.withBook(ctx, func(b *book) {
		failure = p.ensureBookFile(b)
		if failure != nil {
			return
		}
		id, failure = p.requestMachines(ctx, l)
		if failure == nil {
			b.Requests = append(b.Requests, &request{ID: id, Ownership: l.Ownership, At: time.Now()})
		}
	})
	failure = cmp.Or(err, failure)
	if failure != nil {
		return providers.Launched{}, failure
	}
	return providers.Launched{Pending: true, Handle: id}, nil
}

// ensureBookFile writes the file before the first launch. Snapshots run
// getReturnRequests only once it exists, and that is the plug-in's chance to end
// the machines of a launch whose reply was lost.
func (p *provider) ensureBookFile(b *book) *providers.Error {
	if b.stored != nil {
		return nil
	}
	b.stored = []byte{}
	if err := p.write(b); err != nil {
		return unusable(err)
	}
	return nil
}

func (p *provider) requestMachines(ctx context.Context, l providers.Launch) (id string, _ *providers.Error) {
	const op = scriptproto.RequestMachines
	receipt, err := call[scriptproto.Receipt](ctx, &p.caller, op, scriptproto.Order{
		Template: scriptproto.OrderedTemplate{ID: scriptproto.Text(l.Template.ID), Count: scriptproto.Number(l.Count)},
		Account:  l.Ownership.Account,
	})
	switch {
	case err != nil:
		return "", err
	case idOf(receipt) != "":
		return idOf(receipt), nil
	case receipt.Message+receipt.Error != "":
		return "", p.refusal(op, cmp.Or(receipt.Message, receipt.Error))
	}
	return "", unreadable(op, "it has no requestId")
}

func idOf(r scriptproto.Receipt) string {
	if r.ID == nil {
		return ""
	}
	return string(*r.ID)
}
