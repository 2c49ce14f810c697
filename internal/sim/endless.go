package sim

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
)

// Endless answers every call with a success whose body never ends. If compressed,
// a small part of it travels for each part that a client reads.
func Endless(compressed bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		// White space may go on for ever in both XML and JSON.
		part := bytes.Repeat([]byte(" "), 1<<20)
		if compressed {
			w.Header().Set("Content-Encoding", "gzip")
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			_, _ = packer.Write(part) // a buffer takes all
			_ = packer.Close()
			part = packed.Bytes()
		}
		for {
			if _, err := w.Write(part); err != nil {
				return
			}
		}
	})
}
