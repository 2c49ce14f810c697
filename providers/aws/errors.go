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
		// The token has made instances already, and their tags will show which.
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
	// The encoded part is a page long, and differs each time for one cause.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	return &providers.Error{Class: class, Code: code, Message: message}
}

// failed gives a copy of the error inside the SDK's wrapping, for the caller
// to add to: the original may be cached.
func failed(err error) *providers.Error {
	e := *providers.AsError(err)
	return &e
}

// denied reports whether AWS knew the caller, and refused the action.
func denied(e *providers.Error) bool {
	return e.Code == "UnauthorizedOperation" || e.Code == "AccessDeniedException"
}

// unreadable is a success that lacks what every such reply of EC2's has. The
// SDK reads any page of XML, or none, as an empty result.
func unreadable(action string) *providers.Error {
	return &providers.Error{Class: providers.Transient, Message: action + " got a reply that is not EC2's; check AWS_ENDPOINT_URL and the proxy"}
}

// scope is what an error in a pool says about other launches. It is the zero
// Pool, "this template only", where the pool leaves open what ran out.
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

// scoped sets the scope of an error of a launch. A shortage that follows from
// a template's own keys should not keep other templates from the pool; that
// can be said only where the template has no other pool to go on to.
func (s *Spec) scoped(e *providers.Error, t *templates.Template, pool templates.Pool) *providers.Error {
	own := s.sited() || s.reserved() || s.PlacementGroup != "" || s.Tenancy == "dedicated" || e.Code == "SpotMaxPriceTooLow"
	if !own || len(t.Pools) > 1 || e.Code == codeSubnetFull {
		e.Pool = scope(e, pool)
	}
	return e
}
