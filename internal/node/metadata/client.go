// Package metadata asks the metadata service of AWS, Google Cloud or Azure
// about the instance that it runs on.
package metadata

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// DefaultURL is where all three clouds serve metadata.
const DefaultURL = "http://169.254.169.254"

const (
	// requestLimit is long for a service on the same machine, yet leaves most of a
	// 30 s notice.
	requestLimit = 5 * time.Second
	// maxAnswer is four times the largest user data of any cloud.
	maxAnswer = 1 << 20
)

// errAbsent is a 404, which is how every service says "there is none".
var errAbsent = errors.New("404 Not Found")

// Client calls a metadata service of a cloud that is not yet known.
type Client struct {
	base string
	// Transport uses no proxy, which would answer for its own instance.
	Transport http.RoundTripper
}

// NewClient checks the URL, and calls nothing.
func NewClient(baseURL string) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the metadata URL must have the form http://HOST[:PORT]")
	}
	return &Client{base: strings.TrimRight(baseURL, "/"), Transport: &http.Transport{DisableKeepAlives: true}}, nil
}

// call follows no redirect, so a token goes nowhere else.
func (c *Client) call(ctx context.Context, method, path string, header http.Header) (string, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, nil)
	if err != nil {
		return "", nil, err
	}
	request.Header = header
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return "", nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	defer response.Body.Close()

	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case response.StatusCode == http.StatusNotFound:
		err = errAbsent
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case len(body) > maxAnswer:
		err = fmt.Errorf("the answer is longer than %d bytes", maxAnswer)
	}
	if err != nil {
		return "", nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return string(body), response.Header, nil
}

// optional turns a 404 into an empty value.
func optional(text string, err error) (string, error) {
	if errors.Is(err, errAbsent) {
		return "", nil
	}
	return text, err
}

// checkID refuses an ID of the wrong form, such as a page from some other server.
func checkID(id string, form *regexp.Regexp) error {
	if !form.MatchString(id) {
		return fmt.Errorf("%.40q is not an instance ID", id)
	}
	return nil
}
