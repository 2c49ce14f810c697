package web

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/daemon/server/brokertest"
)

func TestOnlyTheSitesNamesAreAdmitted(t *testing.T) {
	etc := filepath.Dir(write(t, "hosts", "127.0.1.1 head.example head # comment\n192.0.2.7 other.example\n"))
	d := config.Daemon{Listen: "bound.example:8642", WebHosts: []string{"Alias.example"}}
	n := newNames(d, etc)
	for host, want := range map[string]bool{
		"10.0.0.1:8642": true, "[::1]:8642": true, "[::1]": true, "LOCALHOST.:1": true, must(os.Hostname())(t): true,
		"head.example": true, "head:8642": true, "alias.example": true, "bound.example:8642": true,
		"evil.example": false, "localhost.evil.example": false, "127.0.0.1.evil.example:8642": false, "other.example": false, "comment": false,
	} {
		if got := n.admits(&http.Request{Host: host}); got != want {
			t.Errorf("%s: got %t", host, got)
		}
	}

	r := httptest.NewRequest(http.MethodGet, "http://any.example/", http.NoBody)
	r.SetBasicAuth("ann", "sesame")
	d.WebConfigFile = write(t, "web.yml", "basic_auth_users: {ann: hash}\n")
	if n.admits(r) || !newNames(d, etc).admits(r) {
		t.Error("a password must count where one is checked, and only there")
	}
	r.TLS = &tls.ConnectionState{ServerName: "any.example"}
	if !n.admits(r) {
		t.Error("the name of the handshake is refused")
	}
}

func TestAForeignNameGetsOnlyTheHealthCheck(t *testing.T) {
	addr, _ := serve(t, brokertest.New(t))
	for _, path := range []string{"/", "/status.json", "/search.json?q=a", "/metrics", "/healthz"} {
		r := must(http.NewRequest(http.MethodGet, "http://"+addr+path, http.NoBody))(t)
		r.Host, r.Close = "evil.example", true
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if (reply.StatusCode == http.StatusOK) != (path == "/healthz") {
			t.Errorf("%s gave %s", path, reply.Status)
		}
	}
}
