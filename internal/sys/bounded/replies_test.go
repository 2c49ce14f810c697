package bounded

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

// sized answers with as many bytes as the path says.
type sized struct{}

func (sized) RoundTrip(r *http.Request) (*http.Response, error) {
	n, err := strconv.Atoi(r.URL.Path[1:])
	return &http.Response{Body: io.NopCloser(bytes.NewReader(make([]byte, n)))}, err
}

func TestReplies(t *testing.T) {
	const limit = 4 * MiB
	through := Replies(sized{}, limit)
	open := func(size int) io.ReadCloser {
		reply, err := through.RoundTrip(httptest.NewRequest(http.MethodGet, "http://cloud.test/"+strconv.Itoa(size), nil))
		if err != nil {
			t.Fatal(err)
		}
		return reply.Body
	}
	want := func(what string, size int, refused bool) {
		t.Helper()
		body := open(size)
		defer body.Close()
		for range 2 {
			_, err := io.Copy(io.Discard, body)
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "cloud.test is over the limit of 4 MiB") {
				t.Errorf("%s gave the error %v", what, err)
			}
		}
	}
	want("a reply at the limit", limit, false)
	want("one byte more", limit+1, true)
	want("the next reply", limit, false)

	unfinished := open(limit + 1)
	if _, err := io.CopyN(io.Discard, unfinished, limit); err != nil {
		t.Fatal(err)
	}
	want("a small reply beside a large one", MiB, false)
	want("a second large one", 2*MiB, true)
	unfinished.Close()
	want("a reply after one was closed half read", limit, false)
}
