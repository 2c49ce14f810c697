package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebroker-project/ebroker/providers"
)

// requestLife is how long a request waits for hosts that cannot be had.
const requestLife = time.Hour

// Request is demand that comes from no job.
type Request struct {
	ID string `json:"id"`
	Consumer
	// Count is the hosts that are still to be launched.
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// Once says that it takes what can be had now, and waits for no hold or limit.
	Once bool `json:"once,omitempty"`
}

// Request asks for hosts that no job needs, within every limit. They are
// returned like any other once they have been idle.
func (f *Fleet) Request(template, account string, count int) (string, error) {
	v, err := f.findTemplate(template)
	switch {
	case err != nil:
		return "", err
	case v.Unusable != "":
		return "", fmt.Errorf("%s cannot be used: %s", v.Name(), v.Unusable)
	case count < 1 || count > v.MaxNumber:
		return "", fmt.Errorf("cannot ask for %d hosts: the maxNumber of %s is %d", count, v.Name(), v.MaxNumber)
	}
	r := Request{ID: f.token(), Consumer: Consumer{Provider: v.Provider, TemplateID: v.ID, Account: account}, Count: count}
	f.request(r)
	return v.Name(), nil
}

// RequestOnce asks for as many of some hosts as can be had now, from any of
// their template's pools. They, and their launches, carry the caller's ID.
func (f *Fleet) RequestOnce(id string, c Consumer, count int) {
	f.request(Request{ID: id, Consumer: c, Count: count, Once: true})
}

func (f *Fleet) request(r Request) {
	r.At = f.now
	f.control.Requests = append(f.control.Requests, r)
	f.journal.control, f.stale = true, true
}

// adjustRequest changes how many hosts a request still lacks.
func (f *Fleet) adjustRequest(id string, by int) {
	if i := slices.IndexFunc(f.control.Requests, func(r Request) bool { return r.ID == id }); i >= 0 && by != 0 {
		f.control.Requests[i].Count += by
		f.journal.control = true
	}
}

// forgetRequests drops those that have been served, or have waited too long.
func (f *Fleet) forgetRequests() {
	f.control.Requests = slices.DeleteFunc(f.control.Requests, func(r Request) bool {
		unmet := r.Count > 0 && (!r.Once || f.starting || f.stale)
		if slices.ContainsFunc(f.launches, func(l *launch) bool { return l.Request == r.ID && l.Phase != Settled }) ||
			(unmet && !f.due(r.At.Add(requestLife))) {
			return false
		}
		if unmet {
			f.record(r.Provider, r.TemplateID, &providers.Error{Class: providers.Timeout, Code: "RequestExpired", Message: fmt.Sprintf(
				"%d requested hosts could not be had within %s; the request is dropped", r.Count, requestLife)}, time.Time{})
		}
		f.journal.control = true
		return true
	})
}

// dropOrphanedRequests drops those whose template has left the configuration.
func (f *Fleet) dropOrphanedRequests() {
	f.control.Requests = slices.DeleteFunc(f.control.Requests, func(r Request) bool {
		if r.Once || f.templates.current[templateKey{r.Provider, r.TemplateID}] != nil {
			return false
		}
		if r.Count > 0 {
			f.record(r.Provider, r.TemplateID, &providers.Error{Class: ClassConfig, Code: "RequestDropped", Message: fmt.Sprintf(
				"%d requested hosts are not launched, since their template is no longer configured", r.Count)}, time.Time{})
		}
		f.journal.control = true
		return true
	})
}
