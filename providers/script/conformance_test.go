package script

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/command"
	"github.com/ebroker-project/ebroker/internal/providertest"
	"github.com/ebroker-project/ebroker/internal/scriptproto"
	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const notice = 2 * time.Minute

// thirdParty is a plug-in for the simulated cloud. It is reached over the
// simulated network, because virtual time stands still while a process runs.
type thirdParty struct {
	cloud    *sim.Cloud
	requests atomic.Int32
}

var (
	ops = map[scriptproto.Operation]sim.Op{
		scriptproto.GetAvailableTemplates: sim.OpAvailability, scriptproto.RequestMachines: sim.OpLaunch, scriptproto.RequestReturnMachines: sim.OpTerminate,
		scriptproto.GetRequestStatus: sim.OpPoll, scriptproto.GetReturnRequests: sim.OpList,
	}
	codesOfClasses = map[providers.Class]string{
		providers.Capacity: "InsufficientCapacity", providers.OverQuota: "VcpuLimitExceeded", providers.BadTemplate: "InvalidAMIID.NotFound",
		providers.Auth: "AuthFailure", providers.Throttle: "RequestLimitExceeded", providers.Transient: "InternalError",
	}
)

func (p *thirdParty) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	op := scriptproto.Operation(r.URL.Path[1:])
	var input struct {
		scriptproto.Order
		scriptproto.Hosts
		scriptproto.Poll
	}
	_ = json.NewDecoder(r.Body).Decode(&input)
	p.cloud.Serve(w, r, sim.Call{Op: ops[op]}, func(w http.ResponseWriter, a sim.Answer) {
		var reply any
		switch class := a.Class; {
		case class != "":
		case op == scriptproto.RequestMachines:
			reply, a.Class = p.order(input.Order)
		case op == scriptproto.RequestReturnMachines:
			reply = p.end(input.Machines, a.Pretend)
		case op == scriptproto.GetRequestStatus:
			reply = p.progress(input.Requests)
		case op == scriptproto.GetReturnRequests:
			reply = p.reclaims(input.Machines)
		default:
			limit, used := p.cloud.Quota(templates.OnDemand)
			reply = map[string]any{"templates": []any{map[string]any{"templateId": "small", "availableNumber": (limit - used) / 4}}}
		}
		if a.Class != "" {
			w.WriteHeader(http.StatusBadRequest)
			reply = scriptproto.Outcome{Message: "No. Error Code: " + codesOfClasses[a.Class]}
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
}

func (p *thirdParty) order(o scriptproto.Order) (any, providers.Class) {
	id := fmt.Sprint("add-", p.requests.Add(1))
	switch made, cause := p.cloud.Create(sim.Request{Count: int(o.Template.Count), VCPUs: 4, Token: id}); {
	case len(made) > 0:
		return map[string]string{"requestId": id}, ""
	case cause == sim.OverQuota:
		return nil, providers.OverQuota
	}
	return nil, providers.Capacity
}

// end makes the list of its machines a return's ID.
func (p *thirdParty) end(hosts []scriptproto.Host, pretend bool) any {
	id := "remove"
	for _, h := range hosts {
		if id += " " + string(h.ID); !pretend {
			p.cloud.Terminate(string(h.ID))
		}
	}
	return map[string]string{"requestId": id}
}

func (p *thirdParty) progress(requests []scriptproto.Polled) (reply scriptproto.Progress) {
	for _, polled := range requests {
		r := scriptproto.Request{ID: polled.ID, Status: scriptproto.Complete}
		add := func(m sim.Machine, done, doing sim.State) {
			told := scriptproto.Machine{Host: scriptproto.Host{Name: m.Name, ID: scriptproto.Text(m.ID)}, Address: m.Address, Status: string(m.State), Result: scriptproto.Fail}
			switch {
			case m.State == done:
				told.Result = scriptproto.Succeed
			case m.State == doing:
				told.Result, r.Status = scriptproto.Executing, scriptproto.Running
			case m.Cause == sim.SoldOut:
				told.Message = "Error Code: cannot_start_capacity"
			}
			r.Machines = append(r.Machines, told)
		}
		for _, id := range strings.Fields(string(r.ID))[1:] {
			m, ok := p.cloud.Machine(id)
			if !ok {
				m = sim.Machine{ID: id, State: sim.Gone}
			}
			add(m, sim.Gone, sim.Ending)
		}
		for _, m := range p.cloud.Machines(func(m *sim.Machine) bool { return m.Token == string(r.ID) }) {
			add(m, sim.Running, sim.Starting)
		}
		reply.Requests = append(reply.Requests, r)
	}
	return reply
}

func (p *thirdParty) reclaims(hosts []scriptproto.Host) (reply scriptproto.Reclaims) {
	for _, h := range hosts {
		if m, ok := p.cloud.Machine(string(h.ID)); !ok || (m.State != sim.Running && m.State != sim.Starting) {
			reply.Requests = append(reply.Requests, scriptproto.Reclaim{Name: h.Name, ID: h.ID})
		} else if !m.NoticedAt.IsZero() {
			reply.Requests = append(reply.Requests, scriptproto.Reclaim{Name: h.Name, Grace: scriptproto.Number(time.Until(m.ReclaimAt).Seconds())})
		}
	}
	return reply
}

func TestConformance(t *testing.T) {
	const noMarket, noHealth = "the scripts choose the market, and need not tell it", "the protocol says nothing of a host's health"
	providertest.Run(t, providertest.Subject{
		Notice: notice,
		Unsupported: map[string]string{
			"boot script":                "the scripts send their own",
			"below the minimum":          "a request has no minimum",
			"deleted instance":           "a deleted instance is not told from a stopped one, and so shows as gone only once it is returned",
			"spot notice":                noMarket,
			"pre-emption without notice": noMarket,
			"failed status check":        noHealth,
			"maintenance":                noHealth,
		},
		Connect: func(t testing.TB, cloud *sim.Cloud, network *sim.Network) providertest.Site {
			network.Handle("scripts.test", &thirdParty{cloud: cloud})
			client := &http.Client{Transport: network.Transport()}
			s := &Settings{Site: scriptproto.Site{DataDir: t.TempDir()}}
			s.execute = func(ctx context.Context, op scriptproto.Operation, input []byte) ([]byte, error) {
				r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://scripts.test/"+string(op), bytes.NewReader(input))
				resp, err := client.Do(r)
				if err != nil {
					return nil, &command.Error{ExitCode: -1, Err: err}
				}
				defer resp.Body.Close()
				output, err := io.ReadAll(resp.Body)
				if resp.StatusCode != http.StatusOK {
					err = &command.Error{ExitCode: 1, Err: io.EOF}
				}
				return output, err
			}
			template := &templates.Template{}
			s.NewSpec().Resolve(template, providers.Site{}, nil)
			return providertest.Site{Settings: s, OnDemand: template, Spot: template}
		},
	})
}
