package script

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/scriptproto"
	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// retention is how long a request that has finished is kept, and a machine that is gone is listed.
const retention = time.Hour

// Snapshot implements [providers.Provider].
func (p *provider) Snapshot(ctx context.Context, q providers.Query) (providers.Snapshot, error) {
	var s providers.Snapshot
	var failure *providers.Error
	err := p.withBook(ctx, func(b *book) {
		b.expire()
		b.restore(q)
		p.forgetListed(b)
		p.pollOverdue(ctx, b)
		// Only once every request has been read is the list of hosts whole.
		failure = p.poll(ctx, b)
		if failure == nil && !b.isUnknown() {
			failure = p.askReclaims(ctx, b)
		}
		if failure == nil {
			s = p.describe(b, q.Launches)
			s.Offers, s.OffersErr = p.offers(ctx, q.Templates)
		}
	})
	failure = cmp.Or(err, failure)
	if failure != nil {
		return providers.Snapshot{}, failure
	}
	s.Warnings = p.takeWarnings()
	return s, nil
}

func (b *book) expire() {
	b.Requests = slices.DeleteFunc(b.Requests, func(r *request) bool { return r.Finished && r.overdue() })
	b.Machines = slices.DeleteFunc(b.Machines, func(m *machine) bool {
		old := time.Since(m.Since) > retention
		if old {
			m.Return = ""
		}
		old = old && m.State == providers.Gone
		if old {
			delete(b.byID, m.ID)
		}
		return old
	})
}

// restore adds the instances and launches that the broker knows and the book lacks.
func (b *book) restore(q providers.Query) {
	for _, in := range q.Expected {
		b.findOrAdd(*in)
	}
	for _, l := range q.Launches {
		if b.request(l.Ownership.Launch) == nil && l.Handle != "" {
			b.Requests = append(b.Requests, &request{ID: l.Handle, Ownership: l.Ownership, At: time.Now()})
		}
	}
}

// poll asks how the launches and returns that are under way have gone.
func (p *provider) poll(ctx context.Context, b *book) *providers.Error {
	follow := map[string]follower{}
	for _, r := range b.Requests {
		if !r.Finished && !r.overdue() {
			follow[r.ID] = p.launchFollower(b, r)
		}
	}
	returns := map[string][]*machine{}
	for _, m := range b.Machines {
		if id := m.Return; id != "" {
			returns[id] = append(returns[id], m)
			follow[id] = func(status scriptproto.Request, _ scriptproto.Outcome) { p.followReturn(returns[id], status) }
		}
	}
	return p.askStatus(ctx, follow)
}

// follower takes what getRequestStatus says of one request, and of the whole reply.
type follower func(scriptproto.Request, scriptproto.Outcome)

func (p *provider) launchFollower(b *book, r *request) follower {
	return func(status scriptproto.Request, whole scriptproto.Outcome) { p.followLaunch(b, r, status, whole) }
}

func (r *request) overdue() bool { return time.Since(r.At) > retention }

// pollOverdue asks about the launches that have taken over an hour. They may have made
// machines, so they are never dropped. But the plug-in may have lost them, so they are
// asked about one by one, and a failure is only a warning.
func (p *provider) pollOverdue(ctx context.Context, b *book) {
	for _, r := range b.Requests {
		if r.Finished || !r.overdue() {
			continue
		}
		why := "it is not finished"
		if err := p.askStatus(ctx, map[string]follower{r.ID: p.launchFollower(b, r)}); err != nil {
			why = err.Message
		}
		if !r.Finished {
			p.warn("RequestOverdue", "request %.80s is over an hour old, and is still asked about (%s). If the cloud has nothing more of it: %s", r.ID, why, p.howToForget(r.ID))
		}
	}
}

func (p *provider) askStatus(ctx context.Context, follow map[string]follower) *providers.Error {
	if len(follow) == 0 {
		return nil
	}
	var input scriptproto.Poll
	for _, id := range slices.Sorted(maps.Keys(follow)) {
		input.Requests = append(input.Requests, scriptproto.Polled{ID: scriptproto.Text(id)})
	}
	progress, err := call[scriptproto.Progress](ctx, &p.caller, scriptproto.GetRequestStatus, input)
	if err != nil {
		return err
	}
	if len(progress.Requests) == 0 {
		return p.refusal(scriptproto.GetRequestStatus, cmp.Or(progress.Message, progress.Error, "it told of none of the requests"))
	}
	for _, status := range progress.Requests {
		if take := follow[string(status.ID)]; take != nil {
			take(status, progress.Outcome)
		}
	}
	return nil
}

func (p *provider) followLaunch(b *book, r *request, status scriptproto.Request, whole scriptproto.Outcome) {
	for _, reported := range status.Machines {
		result := p.resultOf(reported)
		if reported.ID == "" && (reported.Name == "" || result != scriptproto.Succeed) {
			continue
		}
		m := b.findOrAdd(providers.Instance{ID: identity(reported.Host), State: providers.Starting, Ownership: r.Ownership, LaunchedAt: r.At})
		m.Name, m.Address = cmp.Or(reported.Name, m.Name), cmp.Or(reported.Address, m.Address)
		m.PublicName, m.PublicAddress = cmp.Or(reported.PublicName, m.PublicName), cmp.Or(reported.PublicAddress, m.PublicAddress)
		if strings.EqualFold(reported.LifeCycle, string(templates.Spot)) {
			m.Pool.Market = templates.Spot
		}
		// Once a machine has run it may have jobs, and only getReturnRequests may say that it has ended.
		if m.State != providers.Starting {
			continue
		}
		m.Status = cmp.Or(reported.Status, string(result))
		switch result {
		case scriptproto.Succeed:
			m.State = providers.Running
		case scriptproto.Fail:
			m.State, m.Failure = providers.Stopped, cmp.Or(reported.Message, "the machine failed to start")
		case scriptproto.Executing:
		}
	}
	r.Finished = p.isFinished(status)
	if !r.Finished {
		return
	}
	// The code of a late failure is in the message of the whole reply.
	for _, message := range []string{status.Message, whole.Message} {
		if scriptproto.Classify(message, providers.Transient).Code != "" {
			r.Failure = cmp.Or(r.Failure, message)
		}
	}
	if status.Status == scriptproto.CompleteWithError {
		r.Failure = cmp.Or(r.Failure, status.Message, "the request ended with an error")
	} else if len(status.Machines) > 0 && r.Failure != status.Message {
		r.Failure = "" // The message of the whole reply was about another request.
	}
}

// identity is a machine's name only where its plug-in gives no ID.
func identity(h scriptproto.Host) string { return cmp.Or(string(h.ID), h.Name) }

// resultOf gives a machine's result. An unknown one is warned of, and taken as Executing.
func (p *provider) resultOf(m scriptproto.Machine) scriptproto.Result {
	switch result := scriptproto.Result(strings.ToLower(string(m.Result))); result {
	case scriptproto.Executing, scriptproto.Succeed, scriptproto.Fail:
		return result
	case "failed":
		return scriptproto.Fail
	}
	p.warn("UnknownResult", "getRequestStatus.sh gave machine %.80q the result %.40q, not executing, succeed or fail; it will be asked again", identity(m.Host), m.Result)
	return scriptproto.Executing
}

func (p *provider) isFinished(status scriptproto.Request) bool {
	switch status.Status {
	case scriptproto.Complete, scriptproto.CompleteWithError:
		return true
	case scriptproto.Running:
	default:
		p.warn("UnknownStatus", "getRequestStatus.sh gave request %.80q the status %.40q, not running, complete or complete_with_error; it will be asked again", status.ID, status.Status)
	}
	return false
}

// askReclaims sends every machine, whatever the query named: some plug-ins end
// those that they are not sent.
func (p *provider) askReclaims(ctx context.Context, b *book) *providers.Error {
	const op = scriptproto.GetReturnRequests
	hosts, byName := scriptproto.Hosts{Machines: []scriptproto.Host{}}, map[string][]*machine{}
	for _, m := range b.Machines {
		if m.State != providers.Gone {
			hosts.Machines, byName[m.Name] = append(hosts.Machines, m.host()), append(byName[m.Name], m)
		}
	}
	reclaims, err := call[scriptproto.Reclaims](ctx, &p.caller, op, hosts)
	if err != nil {
		return err
	}
	if len(reclaims.Requests) == 0 && (reclaims.Error != "" || (reclaims.Status != "" && reclaims.Status != scriptproto.Complete)) {
		p.warn("ReclaimsUnknown", "%s has the status %.40q: %s", op.Script(), reclaims.Status, excerpt(cmp.Or(reclaims.Message, reclaims.Error)))
	}
	for _, r := range reclaims.Requests {
		m := b.byID[string(r.ID)]
		if named := byName[r.Name]; r.ID == "" && r.Name != "" && len(named) == 1 {
			m = named[0]
		}
		switch {
		case m == nil || m.State == providers.Gone:
		case r.Grace <= 0:
			m.State, m.Status, m.Reclaimed = providers.Stopped, "reclaimed", true
		case m.ReclaimAt.IsZero():
			m.ReclaimAt = time.Now().Add(time.Duration(min(r.Grace, 1<<31)) * time.Second)
		}
	}
	return nil
}

func (p *provider) describe(b *book, launches []providers.Launch) (s providers.Snapshot) {
	made := map[string]int{}
	for _, m := range b.Machines {
		in := m.Instance
		switch {
		case m.Failure != "":
			in.Fault = p.classify(m.Failure, providers.Transient)
		case m.Reclaimed:
			in.Fault = &providers.Error{Class: providers.Reclaimed, Code: "HostReclaimed", Message: "getReturnRequests.sh has reported it"}
		}
		if m.Return != "" {
			in.State = providers.Ending
		}
		s.Instances = append(s.Instances, in)
		made[in.Ownership.Launch]++
	}
	for _, l := range launches {
		if r := b.request(l.Ownership.Launch); r != nil && r.Finished {
			end := providers.Finished{Token: l.Ownership.Launch, Made: made[l.Ownership.Launch]}
			if r.Failure != "" {
				// With no code, and some machines, nothing speaks against the template.
				e := p.classify(r.Failure, providers.BadTemplate)
				if e.Code == "" && end.Made > 0 {
					e.Class = providers.Transient
				}
				end.Errors = append(end.Errors, e)
			}
			s.Finished = append(s.Finished, end)
		}
	}
	return s
}

// offers gives each template that has an availableNumber a quota of its own.
func (p *provider) offers(ctx context.Context, wanted []*templates.Template) (offers []providers.Offer, _ *providers.Error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	catalogue, err := call[scriptproto.Catalogue[scriptproto.Availability]](ctx, &p.caller, scriptproto.GetAvailableTemplates, struct{}{})
	if err != nil {
		return nil, err
	}
	for _, t := range catalogue.Templates {
		id := string(t.ID)
		if t.Available != nil && *t.Available >= 0 && slices.ContainsFunc(wanted, func(w *templates.Template) bool { return w.ID == id }) {
			quota := providers.Quota{Name: id + "'s availableNumber", Left: float64(*t.Available), PerHost: 1}
			offers = append(offers, providers.Offer{TemplateID: id, Quotas: []providers.Quota{quota}})
		}
	}
	return offers, nil
}
