// Package moto gives tests an EC2 that this project did not write.
//
// moto ignores client tokens, has no boot delay and no EC2 quotas, and launches
// MinCount where EC2 launches as many of MaxCount as it can. Only the last is
// mended here.
package moto

import (
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

// Region is the one that [Server.Config] and [Server.Call] use.
const Region = "us-east-1"

// Server is a moto_server behind the proxy that mends it.
type Server struct {
	// URL is the endpoint, on loopback.
	URL string
	// Image and Subnets exist in [Region]; the subnets are in different zones.
	Image   string
	Subnets []string

	client *http.Client
}

// Start runs moto until the test ends, or skips the test if it is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	port := strconv.Itoa(testenv.FreePort(t))
	cmd := exec.Command(testenv.Peer(t, "moto_server"), "--host", "127.0.0.1", "--port", port)
	// It inherits no credentials, proxy or endpoint.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	testenv.Start(t, cmd)
	address := "127.0.0.1:" + port
	testenv.WaitPort(t, address)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	front := httptest.NewServer(mendMinCount(proxy))
	t.Cleanup(front.Close)

	s := &Server{URL: front.URL, client: front.Client()}
	var found struct {
		Images  []string `xml:"imagesSet>item>imageId"`
		Subnets []string `xml:"subnetSet>item>subnetId"`
	}
	s.Call(t, "DescribeImages", url.Values{"Owner.1": {"amazon"}}, &found)
	s.Call(t, "DescribeSubnets", nil, &found)
	if len(found.Images) == 0 || len(found.Subnets) < 2 {
		t.Fatalf("moto has the images %q and the subnets %q, want an image and two subnets", found.Images, found.Subnets)
	}
	s.Image, s.Subnets = found.Images[0], found.Subnets
	return s
}

// mendMinCount raises a launch's MinCount to its MaxCount. moto checks no
// signature, so the body may change.
func mendMinCount(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		body := string(raw)
		if form, err := url.ParseQuery(body); err == nil && form.Get("Action") == "RunInstances" {
			form.Set("MinCount", form.Get("MaxCount"))
			body = form.Encode()
		}
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		next.ServeHTTP(w, r)
	})
}

// Config writes a credentials file, and returns the keys of
// awsprov_config.json that point a provider at the server.
func (s *Server) Config(t testing.TB) map[string]string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "credentials")
	if err := os.WriteFile(file, []byte("[default]\naws_access_key_id = testing\naws_secret_access_key = testing\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string]string{"AWS_REGION": Region, "AWS_ENDPOINT_URL": s.URL, "AWS_CREDENTIAL_FILE": file}
}

// Call makes a call of EC2's query API with no SDK in between, and decodes its
// XML into reply, unless that is nil.
func (s *Server) Call(t testing.TB, action string, parameters url.Values, reply any) {
	t.Helper()
	body := "Version=2016-11-15&Action=" + action + "&" + parameters.Encode()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// moto learns the service and the region from the signature's scope.
	r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20260101/"+Region+"/ec2/aws4_request, SignedHeaders=host, Signature=0")
	response, err := s.client.Do(r)
	if err != nil {
		t.Fatalf("%s: %v", action, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && reply != nil {
		err = xml.Unmarshal(text, reply)
	}
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s gave %s (%v): %s", action, response.Status, err, text)
	}
}

// Instance is an instance as moto describes it.
type Instance struct {
	ID      string `xml:"instanceId"`
	State   string `xml:"instanceState>name"`
	Type    string `xml:"instanceType"`
	Image   string `xml:"imageId"`
	Subnet  string `xml:"subnetId"`
	Name    string `xml:"privateDnsName"`
	Address string `xml:"privateIpAddress"`
}

// Live lists the instances that are not terminated.
func (s *Server) Live(t testing.TB) []Instance {
	t.Helper()
	var reply struct {
		Instances []Instance `xml:"reservationSet>item>instancesSet>item"`
	}
	s.Call(t, "DescribeInstances", nil, &reply)
	return slices.DeleteFunc(reply.Instances, func(i Instance) bool { return i.State == "terminated" })
}
