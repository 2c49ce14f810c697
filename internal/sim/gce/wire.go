package gce

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/ebroker-project/ebroker/internal/sim"
	"github.com/ebroker-project/ebroker/providers"
)

const apiPath = "/compute/v1/"

// request is a call of the API. Its region is set for a zonal call too.
type request struct {
	project, region, zone, name string
	// path is that of the resource, from "projects/".
	path          string
	query         url.Values
	authorization string
	body          []byte

	call    sim.Call
	pretend bool
}

func newRequest(r *http.Request) request {
	body, _ := io.ReadAll(r.Body) // One that is cut short fails to decode.
	return request{
		project: r.PathValue("project"), zone: r.PathValue("zone"), name: r.PathValue("name"),
		region:        cmp.Or(r.PathValue("region"), regionOf(r.PathValue("zone"))),
		path:          strings.TrimPrefix(r.URL.Path, apiPath),
		query:         r.URL.Query(),
		authorization: r.Header.Get("Authorization"),
		body:          body,
	}
}

// decode refuses a field that the SDK's types lack, or a value of the wrong type.
func (r request) decode(into proto.Message) *failure {
	if err := protojson.Unmarshal(r.body, into); err != nil {
		return invalid("Invalid JSON payload received. %v", err)
	}
	return nil
}

// scope is "zones/ZONE" for a zonal call, and "regions/REGION" for a regional one.
func (r request) scope() string {
	if r.zone != "" {
		return "zones/" + r.zone
	}
	return "regions/" + r.region
}

// zones are those in which a launch may make instances.
func (r request) zones() []string {
	if r.zone != "" {
		return []string{r.zone}
	}
	return zonesOf(r.region)
}

// pageSize is the most items that a page of a listing may hold.
func (r request) pageSize() int {
	const most = 500
	asked, _ := strconv.Atoi(r.query.Get("maxResults"))
	return min(cmp.Or(max(asked, 0), most), most)
}

func regionOf(zone string) string { return zone[:max(0, strings.LastIndexByte(zone, '-'))] }

// link is the full URL of something in a project.
func link(project string, parts ...string) *string {
	return new("https://www.googleapis.com" + apiPath + path.Join("projects", project, path.Join(parts...)))
}

// timestamp is in Pacific time, as Google's are.
func timestamp(t time.Time) *string {
	return new(t.In(time.FixedZone("", -8*60*60)).Format("2006-01-02T15:04:05.000-07:00"))
}

func writeReply(w http.ResponseWriter, reply proto.Message, fields string) *failure {
	if fields != "" {
		if err := trim(reply.ProtoReflect(), fields); err != nil {
			return invalid("Invalid field selection %v", err)
		}
	}
	body, err := protojson.Marshal(reply)
	if err != nil {
		return &failure{status: http.StatusInternalServerError, reason: "internalError", message: err.Error()}
	}
	writeJSON(w, http.StatusOK, body)
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client may have left.
}

// failure is an error on the HTTP call.
type failure struct {
	status          int
	reason, message string
	// detail is the reason of a google.rpc.ErrorInfo.
	detail     string
	retryAfter time.Duration
}

func (f *failure) write(w http.ResponseWriter) {
	type item struct {
		Type    string `json:"@type,omitempty"`
		Reason  string `json:"reason"`
		Domain  string `json:"domain"`
		Message string `json:"message,omitempty"`
	}
	type status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Errors  []item `json:"errors"`
		Details []item `json:"details,omitempty"`
	}
	reply := status{Code: f.status, Message: f.message, Errors: []item{{Reason: f.reason, Domain: "global", Message: f.message}}}
	if f.detail != "" {
		reply.Details = []item{{Type: "type.googleapis.com/google.rpc.ErrorInfo", Reason: f.detail, Domain: "compute.googleapis.com"}}
	}
	if f.retryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(f.retryAfter.Seconds())))
	}
	body, _ := json.Marshal(map[string]status{"error": reply}) // Strings and numbers always marshal.
	writeJSON(w, f.status, body)
}

func invalid(format string, args ...any) *failure {
	return &failure{status: http.StatusBadRequest, reason: "invalid", message: fmt.Sprintf(format, args...)}
}

func invalidField(field, value, why string) *failure {
	return invalid("Invalid value for field 'resource.%s': '%.80s'. %s", field, value, why)
}

func notFound(path string) *failure {
	return &failure{status: http.StatusNotFound, reason: "notFound", message: fmt.Sprintf("The resource '%s' was not found", path)}
}

func backendError() *failure {
	return &failure{status: http.StatusServiceUnavailable, reason: "backendError", message: "Internal error. Please try again or contact Google Support."}
}

func rateLimited(message, detail string) *failure {
	return &failure{status: http.StatusForbidden, reason: "rateLimitExceeded", message: message, detail: detail}
}

// refusal is the error that Google gives for a class. Its own rate limits name
// no time to wait, so only an injected fault does.
func refusal(a sim.Answer) *failure {
	f := backendError()
	switch a.Class {
	case providers.Capacity:
		f = &failure{status: http.StatusServiceUnavailable, reason: "insufficientCapacity", message: "There is not currently sufficient capacity for the requested resources."}
	case providers.OverQuota:
		f = &failure{status: http.StatusForbidden, reason: "quotaExceeded", message: "Quota 'CPUS' exceeded."}
	case providers.BadTemplate:
		f = invalid("Invalid value for a field of the request.")
	case providers.Auth:
		f = &failure{status: http.StatusForbidden, reason: "forbidden", message: "The caller does not have permission."}
	case providers.Throttle:
		f = rateLimited(fmt.Sprintf("Quota exceeded for limit '%s'.", cmp.Or(a.Limit, "Queries per minute")), "RATE_LIMIT_EXCEEDED")
	default: // the server has failed
	}
	f.reason = cmp.Or(a.Code, f.reason)
	if a.Limit == "" {
		f.retryAfter = a.RetryAfter
	}
	return f
}
