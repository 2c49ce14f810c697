// Package page is the status page: its files, and the two JSON answers that it
// draws. Their size is bounded, however many hosts and jobs there are.
package page

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/daemon/server/digest"
)

//go:embed static
var static embed.FS

// policy lets the page load only its own files, and makes the browser refuse
// any attempt to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// answerLimit bounds the wait for a broker that is starting, or that must ask who leads.
const answerLimit = 5 * time.Second

// Page serves one broker's status.
type Page struct {
	cluster string
	reader  *digest.Reader
	history history
	// searching lets one search at a time through, so that they take one core at most.
	searching chan struct{}
	mux       *http.ServeMux
}

// New returns a page with no history.
func New(cluster string, reader *digest.Reader) *Page {
	p := &Page{cluster: cluster, reader: reader, searching: make(chan struct{}, 1), mux: http.NewServeMux()}
	files, _ := fs.Sub(static, "static") // it fails only on a malformed name
	p.mux.Handle("/", http.FileServerFS(files))
	p.mux.Handle("/status.json", asJSON(p.status))
	p.mux.Handle("/search.json", asJSON(p.search))
	return p
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Add("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-store")
	p.mux.ServeHTTP(w, r)
}

// badRequest is the caller's fault. Any other error is a wait that ran out.
type badRequest string

func (b badRequest) Error() string { return string(b) }

func asJSON[Reply any](answer func(context.Context, *http.Request) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerLimit)
		defer cancel()
		reply, err := answer(ctx, r)
		var text []byte
		if err == nil {
			text, err = json.Marshal(reply)
		}
		if _, bad := errors.AsType[badRequest](err); bad {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(text) // a caller that has gone needs no answer
		}
	}
}

// clip bounds text that a job, a script or a cloud has had a hand in.
func clip(text string) string {
	const longest = 600
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

// some is the first few of a list, and its length.
type some[T any] struct {
	Shown []T `json:"shown"`
	Total int `json:"total"`
}

func none[T any]() some[T] { return some[T]{Shown: []T{}} }

// add describes an item only if it is among the first few.
func (s *some[T]) add(few int, describe func() T) {
	s.Total++
	if len(s.Shown) < few {
		s.Shown = append(s.Shown, describe())
	}
}
