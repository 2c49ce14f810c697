package api

import "net/http"

// DryRunHeader is on every answer of a dry run.
const DryRunHeader = "Ebroker-Dry-Run"

// DryRunSocket is where a dry run listens, given the real daemon's socket.
func DryRunSocket(socket string) string { return socket + ".dry-run" }

// Origin is part of every answer.
type Origin struct {
	// DryRun says that the answer is not the real daemon's.
	DryRun bool `json:"dryRun,omitempty"`
}

// SetOrigin sets the origin of the answer that embeds it.
func (o *Origin) SetOrigin(origin Origin) { *o = origin }

// MarkDryRun puts the header on a handler's answers, if it serves a dry run.
func MarkDryRun(dryRun bool, next http.Handler) http.Handler {
	if !dryRun {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(DryRunHeader, "true")
		next.ServeHTTP(w, r)
	})
}
