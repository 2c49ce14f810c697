package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/core"
	"github.com/ebroker-project/ebroker/internal/core/fleet"
	"github.com/ebroker-project/ebroker/internal/core/fleet/faults"
	"github.com/ebroker-project/ebroker/internal/plugin/takeover"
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
		switch h := s.host(named.ID); {
		case s.misnamed(named):
			s.reportMisnamed(named)
			r.Unknown = append(r.Unknown, named)
		case h != nil:
			delete(s.notes.Watches, h.Instance.ID) // it now goes at LSF's word, and not ours
			r.Hosts = append(r.Hosts, named)
		case s.vanished[takeover.Fold(named.ID)]:
			r.Hosts = append(r.Hosts, named)
		default:
			r.Unknown = append(r.Unknown, named)
		}
	}
	switch doubt := cmp.Or(s.blind, s.incomplete, s.unread); {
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

func (s *session) reportMisnamed(named scriptproto.Host) {
	s.report(faults.ClassScheduler, "HostMisnamed", "LSF gives host %.100s the machineId %.200s, which is another host's, so neither is returned or reported gone; "+
		"check that each host sets its own instance ID", named.Name, named.ID)
}

// howToEnd gives the command that returns some hosts, as LSF would run it.
func (s *session) howToEnd(ids []string) string {
	const most = 20
	var request scriptproto.Hosts
	for _, id := range ids[:min(len(ids), most)] {
		request.Machines = append(request.Machines, scriptproto.Host{ID: scriptproto.Text(id)})
	}
	text, _ := json.Marshal(request) // strings always marshal
	file := quote(filepath.Join(s.cfg.Daemon.StateDir, "return.json"))
	return fmt.Sprintf("To end %d of them, with any jobs, run as LSF's administrator: echo %s > %s && "+
		"PROVIDER_NAME=%s PRO_CONF_DIR=%s PRO_DATA_DIR=%s LSF_ENVDIR=%s SCRIPT_OPTIONS=%s %s -f %s",
		len(request.Machines), quote(string(text)), file, quote(s.env.Name), quote(s.env.ConfDir), quote(s.env.DataDir), quote(s.env.EnvDir),
		quote("-DclusterName="+s.cfg.Cluster), quote(filepath.Join(s.env.ScriptDir, scriptproto.RequestReturnMachines.Script())), file)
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
