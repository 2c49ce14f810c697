package bounded

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// smallReply is how much of a reply may be read whatever others are doing.
const smallReply = MiB

// Replies limits the bodies that a transport gives, as they are after it has
// decompressed them. The limit is on all that are being read at one time, so that
// many endless replies cost no more than one. Reading past it fails, unless the
// reply is under 1 MiB.
func Replies(inner http.RoundTripper, limit int) http.RoundTripper {
	return &replies{inner: inner, limit: int64(limit)}
}

type replies struct {
	inner http.RoundTripper
	limit int64
	// open counts the bytes read of the replies that have not ended.
	open atomic.Int64
}

func (t *replies) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := t.inner.RoundTrip(r)
	if err == nil && reply.Body != nil && reply.Body != http.NoBody {
		reply.Body = &replyBody{inner: reply.Body, all: t, host: r.URL.Host}
	}
	return reply, err
}

type replyBody struct {
	inner io.ReadCloser
	all   *replies
	host  string

	// mu is not held while reading, since Close may come from another goroutine.
	mu   sync.Mutex
	read int64
	// ended is what every further read returns.
	ended error
}

func (b *replyBody) Read(p []byte) (int, error) {
	if err := b.count(0, nil); err != nil {
		return 0, err
	}
	n, err := b.inner.Read(p)
	return n, b.count(n, err)
}

func (b *replyBody) Close() error {
	_ = b.count(0, http.ErrBodyReadAfterClose)
	return b.inner.Close()
}

// count takes the outcome of a read, and gives the error that the reply has ended with, if it has.
func (b *replyBody) count(n int, err error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended != nil {
		return b.ended
	}
	b.read += int64(n)
	if open := b.all.open.Add(int64(n)); n > 0 && open > b.all.limit && b.read > smallReply {
		err = fmt.Errorf("the reply of %s is over the limit of %d MiB; check the endpoint and the proxy", b.host, b.all.limit/MiB)
	}
	if err != nil {
		b.ended = err
		b.all.open.Add(-b.read)
	}
	return err
}
