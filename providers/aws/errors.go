package aws

import (
	"errors"
	"net/http"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Codes that get treatment of their own.
const (
	codeSubnetFull      = "InsufficientFreeAddressesInSubnet"
	codeUnknownID       = "InvalidInstanceID.NotFound"
	codeMalformedID     = "InvalidInstanceID.Malformed"
	codeLaunchEnded     = "IdempotentInstanceTerminated"
	codeDryRunSucceeded = "DryRunOperation"
)

// codesByClass decides before the HTTP status does, because EC2 sends capacity
// errors as 500 and throttling as 503.
var codesByClass = map[providers.Class][]string{
	providers.Capacity: {
		"InsufficientCapacity", "InsufficientInstanceCapacity", "InsufficientHostCapacity",
		"InsufficientReservedInstanceCapacity", "InsufficientVolumeCapacity", "InsufficientCapacityOnOutpost",
		"UnfulfillableCapacity", "Unsupported", "SpotMaxPriceTooLow", "ReservationCapacityExceeded", codeSubnetFull,
	},
	providers.OverQuota: {
		"VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "VolumeLimitExceeded",
		"MaxIOPSLimitExceeded", "MaxFleetCountExceeded", "NetworkInterfaceLimitExceeded",
		"LaunchTemplateLimitExceeded", "ResourceCountExceeded",
	},
	providers.Auth: {
		"AuthFailure", "UnauthorizedOperation", "SignatureDoesNotMatch", "IncompleteSignature", "RequestExpired",
		"ExpiredToken", "InvalidClientTokenId", "MissingAuthenticationToken", "Blocked", "PendingVerification",
		"AuthFailure.ServiceLinkedRoleCreationNotPermitted",
		"AccessDeniedException", "UnrecognizedClientException", "ExpiredTokenException", "InvalidSignatureException",
	},
	providers.Throttle: {
		"RequestLimitExceeded", "RequestResourceCountExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException",
	},
	providers.Transient: {
		"InternalError", "InternalFailure", "ServerInternal", "ServiceUnavailable", "Unavailable", "RequestTimeout",
		// An earlier call with this token made instances. A snapshot finds them by their tags.
		"IdempotentParameterMismatch",
	},
}

var classByCode = func() map[string]providers.Class {
	classes := map[string]providers.Class{}
	for class, codes := range codesByClass {
		for _, code := range codes {
			classes[code] = class
		}
	}
	return classes
}()

// classify gives the class of what the SDK returned.
func classify(action string, err error) *providers.Error {
	if ours, ok := errors.AsType[*providers.Error](err); ok {
		return ours
	}
	var status int
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) {
		status = response.HTTPStatusCode()
	}
	// The SDK makes up "UnknownError" for a reply that names no code.
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorCode() != "UnknownError" {
		e := refusal(api.ErrorCode(), api.ErrorMessage(), status)
		e.Err = err
		return e
	}
	e := &providers.Error{Class: providers.Transient, Message: action + ": " + err.Error(), Err: err}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		e.Class = providers.Auth
	case http.StatusTooManyRequests:
		e.Class = providers.Throttle
	}
	return e
}

// refusal is an error that AWS named. status is 200 for one inside a fleet's reply.
func refusal(code, message string, status int) *providers.Error {
	class, known := classByCode[code]
	switch {
	case known:
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		class = providers.Auth
	case status == http.StatusTooManyRequests:
		class = providers.Throttle
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		class = providers.Transient
	default:
		class = providers.BadTemplate
	}
	if strings.Contains(code, "Signature") {
		// AWS's own text may quote the request, session token and all.
		message = "AWS refused the request's signature; check the secret key and this machine's clock"
	}
	// The encoded part is long, and differs each time, so repeats would look like new errors.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	return &providers.Error{Class: class, Code: code, Message: message}
}

// failed unwraps the [*providers.Error] in err. It returns a copy that the caller
// may change, because the original may be cached.
func failed(err error) *providers.Error {
	e := *providers.AsError(err)
	return &e
}

// denied reports whether AWS knew the caller, and refused the action.
func denied(e *providers.Error) bool {
	return e.Code == "UnauthorizedOperation" || e.Code == "AccessDeniedException"
}

// unreadable is the error for a successful reply that lacks a field which EC2
// always sends. The SDK reads any XML, or an empty body, as an empty result.
func unreadable(action string) *providers.Error {
	return &providers.Error{Class: providers.Transient, Message: action + " got a reply that is not EC2's; check AWS_ENDPOINT_URL and the proxy"}
}

// scope gives the pools that should be avoided after an error in one pool. It is
// the zero Pool, "this template only", if the pool names no type.
func scope(e *providers.Error, pool templates.Pool) templates.Pool {
	switch {
	case e.Code == codeSubnetFull:
		return templates.Pool{Location: pool.Location}
	case pool.Type == "":
	case e.Class == providers.OverQuota:
		return templates.Pool{Type: pool.Type, Market: pool.Market}
	case e.Class == providers.Capacity:
		return templates.Pool{Location: pool.Location, Type: pool.Type, Market: pool.Market}
	}
	return templates.Pool{}
}

// withScope sets the scope of a launch's error. A shortage may be due to the
// template's own keys, such as a reservation or a low bid, and should then not
// keep other templates from the pool. But a template with several pools always
// names the pool, so that it can go on to the next.
func (s *Spec) withScope(e *providers.Error, t *templates.Template, pool templates.Pool) *providers.Error {
	own := s.usesSiteTemplate() || s.reserved() || s.PlacementGroup != "" || s.Tenancy == "dedicated" || e.Code == "SpotMaxPriceTooLow"
	if !own || len(t.Pools) > 1 || e.Code == codeSubnetFull {
		e.Pool = scope(e, pool)
	}
	return e
}
