// Package scriptproto is the protocol between LSF's resource connector and a
// provider's five scripts, for both of its ends.
//
// A script is run as "OPERATION.sh -f INPUT", and prints its reply as JSON. A
// failure has exit status 1, and its reason is on stdout too.
package scriptproto

import (
	"encoding/json"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
)

// Operation is what one of the scripts does.
type Operation string

// The operations.
const (
	GetAvailableTemplates Operation = "getAvailableTemplates"
	RequestMachines       Operation = "requestMachines"
	RequestReturnMachines Operation = "requestReturnMachines"
	GetRequestStatus      Operation = "getRequestStatus"
	GetReturnRequests     Operation = "getReturnRequests"
)

// Operations are all that a provider must serve.
var Operations = []Operation{GetAvailableTemplates, RequestMachines, RequestReturnMachines, GetRequestStatus, GetReturnRequests}

// Script is the name of the operation's file.
func (op Operation) Script() string { return string(op) + ".sh" }

// Status is that of a request, or of a whole reply.
type Status string

// The statuses. The last two are for whole replies alone.
const (
	Running           Status = "running"
	Complete          Status = "complete"
	CompleteWithError Status = "complete_with_error"
	Warning           Status = "warning"
	Error             Status = "error"
)

// Result is how far a request has got with one machine.
type Result string

// The results.
const (
	Executing Result = "executing"
	Succeed   Result = "succeed"
	Fail      Result = "fail"
)

// Order is the input of requestMachines.
type Order struct {
	Template OrderedTemplate `json:"template"`
	Account  string          `json:"rc_account"`
}

// OrderedTemplate counts machines or, for a weighted fleet, slots.
type OrderedTemplate struct {
	ID    Text   `json:"templateId"`
	Count Number `json:"machineCount"`
}

// Hosts is the input of requestReturnMachines and of getReturnRequests. For the
// latter it must hold every host: some plug-ins end those that it lacks.
type Hosts struct {
	Machines []Host `json:"machines"`
}

// Host names a machine.
type Host struct {
	Name string `json:"name"`
	ID   Text   `json:"machineId"`
}

// Poll is the input of getRequestStatus.
type Poll struct {
	Requests []Polled `json:"requests"`
}

// Polled names a request for machines, or for their return.
type Polled struct {
	ID Text `json:"requestId"`
}

// Outcome is what any reply may say of the call as a whole.
type Outcome struct {
	Status  Status `json:"status,omitempty"`
	Message string `json:"message,omitempty"`
	// Error is how one of IBM's plug-ins gives the reason for some failures.
	Error string `json:"error,omitempty"`
}

// Receipt is the reply of requestMachines and of requestReturnMachines. It has
// no ID after a failure, or where nothing was left to return.
type Receipt struct {
	ID *Text `json:"requestId"`
	Outcome
}

// Progress is the reply of getRequestStatus.
type Progress struct {
	Requests []Request `json:"requests"`
	Outcome
}

// Request is how far one request has got.
type Request struct {
	ID       Text      `json:"requestId"`
	Status   Status    `json:"status"`
	Machines []Machine `json:"machines"`
	Message  string    `json:"message"`
}

// Machine is one of a request's.
type Machine struct {
	Host
	Result Result `json:"result"`
	// Status is the cloud's own word for the machine's state.
	Status  string `json:"status"`
	Message string `json:"message"`

	Address       string `json:"privateIpAddress"`
	PublicAddress string `json:"publicIpAddress"`
	PublicName    string `json:"publicDnsName"`

	Template Text   `json:"template"`
	Account  string `json:"rcAccount"`
	// LaunchTime is in seconds since 1970.
	LaunchTime Number `json:"launchtime"`
	Cores      Number `json:"ncores"`
	Threads    Number `json:"nthreads"`
	LifeCycle  string `json:"lifeCycleType"`

	// Request is the ID of the request that made it, and Return of the one that ends it.
	Request Text `json:"reqId"`
	Return  Text `json:"retId"`
}

// Reclaims is the reply of getReturnRequests.
type Reclaims struct {
	Requests []Reclaim `json:"requests"`
	Outcome
}

// Reclaim is a host that the cloud has taken, or is about to take.
type Reclaim struct {
	Name string `json:"machine"`
	ID   Text   `json:"machineId"`
	// Grace is the seconds that it has left.
	Grace Number `json:"gracePeriod,omitempty"`
}

// Catalogue is the reply of getAvailableTemplates. Its templates have the keys
// of the provider's own file.
type Catalogue[Template any] struct {
	Templates []Template `json:"templates"`
	Problems  []string   `json:"validation_errors,omitempty"`
	Outcome
}

// Availability is what a template of a [Catalogue] may say about how many more hosts
// it can give.
type Availability struct {
	ID        Text    `json:"templateId"`
	Available *Number `json:"availableNumber"`
}

// Text is an identifier, which may be written as a number.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if c := data[0]; '0' <= c && c <= '9' {
		*t = Text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Number is a whole number, which may be quoted, or empty for 0.
type Number int64

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Number) UnmarshalJSON(data []byte) error {
	text := string(data)
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	if text == "" || text == "null" {
		return nil
	}
	whole, err := lenientjson.ParseInt(text)
	*n = Number(whole)
	return err
}
