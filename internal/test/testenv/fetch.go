package testenv

import (
	"io"
	"net/http"
	"testing"
)

// Fetch gives the body of a page, which must be served with 200. Any goroutine may call it.
func Fetch(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Errorf("%s gave %s, %v", url, response.Status, err)
	}
	return string(body)
}
