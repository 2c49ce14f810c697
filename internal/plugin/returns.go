package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
)

// checkReturn takes no name in place of an ID, because names are reused.
func checkReturn(hosts scriptproto.Hosts) error {
	if !slices.ContainsFunc(hosts.Machines, func(h scriptproto.Host) bool { return h.ID != "" }) {
		return errors.New("want a list of machines, each with a machineId")
	}
	return nil
}

// returnHosts answers requestReturnMachines. It needs no snapshot for hosts that it knows.
func (s *session) returnHosts(ctx context.Context, input scriptproto.Hosts) (receipt scriptproto.Receipt, err error) {
	s.name(input.Machines)
	if len(s.named) > 0 {
		s.look(ctx)
	}
	r := &returnRequest{ID: string(newID("ret")), At: time.Now()}
	for _, named := range input.Machines {
		if s.host(named.ID) != nil || s.vanished[fold(named.ID)] {
			r.Hosts = append(r.Hosts, named)
		} else {
			r.Unknown = append(r.Unknown, named)
		}
	}
	switch doubt := cmp.Or(s.blind, s.unread); {
	case r.Hosts == nil && doubt != nil:
		return receipt, errors.New(unknown(r.Unknown) + ", and could not be looked for: " + doubt.Error())
	case r.Hosts == nil:
		s.log.Warn(unknown(r.Unknown))
		return scriptproto.Receipt{Outcome: scriptproto.Outcome{Status: scriptproto.Complete, Message: "nothing was ended: " + unknown(r.Unknown)}}, nil
	}
	s.notes.Returns = append(s.notes.Returns, r)
	s.end(ctx, r.Hosts)

	receipt.ID, receipt.Message = new(scriptproto.Text(r.ID)), fmt.Sprintf("returning %d hosts", len(r.Hosts))
	if r.Unknown != nil {
		receipt.Message += "; " + unknown(r.Unknown)
	}
	s.log.Info(receipt.Message, "request", r.ID)
	return receipt, nil
}

// end terminates those of some hosts that are alive.
func (s *session) end(ctx context.Context, hosts []scriptproto.Host) {
	var returns []core.Event
	for _, named := range hosts {
		if h := s.host(named.ID); h != nil && h.State != fleet.Done {
			// One command each, so that one which is refused does not spare the others.
			returns = append(returns, core.Return{Hosts: []string{h.Instance.ID}})
		}
	}
	for _, reply := range s.step(ctx, returns...) {
		if reply.Err != nil {
			s.log.Error("cannot return a host", "error", reply.Err)
		}
	}
}

func unknown(hosts []scriptproto.Host) string {
	var ids []string
	for _, h := range hosts {
		ids = append(ids, cmp.Or(string(h.ID), h.Name+" (no machineId)"))
	}
	return "not known to this provider: " + strings.Join(ids, ", ")
}

func (s *session) findReturn(id scriptproto.Text) *returnRequest {
	if i := slices.IndexFunc(s.notes.Returns, func(r *returnRequest) bool { return r.ID == string(id) }); i >= 0 {
		return s.notes.Returns[i]
	}
	return nil
}

// returnProgress says that a host is ended only once the cloud has shown it gone.
func (s *session) returnProgress(request *returnRequest) scriptproto.Request {
	var r scriptproto.Request
	left := 0
	for _, named := range request.Hosts {
		m, h := scriptproto.Machine{Status: "deleted"}, s.host(named.ID)
		if h != nil {
			m = s.machine(h)
		}
		m.Host = scriptproto.Host{Name: cmp.Or(named.Name, m.Name), ID: named.ID}
		m.Return, m.Result, m.Message = scriptproto.Text(request.ID), scriptproto.Succeed, "the instance is gone"
		if h != nil && h.State != fleet.Done {
			m.Result, m.Message = scriptproto.Executing, "the instance is being ended"
			left++
		}
		r.Machines = append(r.Machines, m)
	}
	for _, named := range request.Unknown {
		r.Machines = append(r.Machines, scriptproto.Machine{
			Host: named, Return: scriptproto.Text(request.ID), Result: scriptproto.Fail, Status: "unknown", Message: "the instance is not known to this provider",
		})
	}
	r.Status, r.Message = scriptproto.Complete, fmt.Sprintf("%d of %d hosts are gone", len(request.Hosts)-left, len(request.Hosts))
	if request.Unknown != nil {
		r.Status, r.Message = scriptproto.CompleteWithError, r.Message+"; "+unknown(request.Unknown)
	}
	if left > 0 {
		r.Status = scriptproto.Running
	}
	return r
}
