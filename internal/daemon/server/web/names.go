package web

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/ebroker-project/ebroker/internal/config"
)

// names decides which Host headers are answered. Any web site can point a name
// of its own at this listener, and have a visitor's browser read it.
type names struct {
	known      []string
	configFile string
}

// newNames takes the machine's own names from the files in etc, and never from
// DNS, which is what an attacker controls.
func newNames(d config.Daemon, etc string) names {
	listen, _, _ := net.SplitHostPort(d.Listen)
	full, _ := os.Hostname()
	short, _, _ := strings.Cut(full, ".")
	known := slices.Concat(d.WebHosts, []string{"localhost", listen, full, short})
	for _, line := range entries(filepath.Join(etc, "resolv.conf")) {
		if line[0] == "search" || line[0] == "domain" {
			for _, domain := range line[1:] {
				known = append(known, short+"."+domain)
			}
		}
	}
	own, _ := net.InterfaceAddrs()
	for _, line := range entries(filepath.Join(etc, "hosts")) {
		if isOwn(net.ParseIP(line[0]), own) {
			known = append(known, line[1:]...)
		}
	}
	for i, name := range known {
		known[i] = canonical(name)
	}
	return names{known, d.WebConfigFile}
}

func isOwn(ip net.IP, own []net.Addr) bool {
	return ip.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// entries gives the words of each line of a file that has any.
func entries(path string) (lines [][]string) {
	text, _ := os.ReadFile(path) // one that is absent adds no name
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines
}

func canonical(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func (n names) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !n.admits(r) {
			http.Error(w, "this listener does not answer under that name; use its address, or add the name to EBROKERD_WEB_HOSTS", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (n names) admits(r *http.Request) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	host = canonical(host)
	if _, err := netip.ParseAddr(host); err == nil || host == "" || slices.Contains(n.known, host) {
		return true
	}
	// A browser goes on only if our certificate has the name that it asked for.
	if r.TLS != nil && canonical(r.TLS.ServerName) == host {
		return true
	}
	// It keeps a password for the name under which it was given.
	_, _, signedIn := r.BasicAuth()
	return signedIn && n.checksPasswords()
}

// checksPasswords reads the file each time, as the toolkit does.
func (n names) checksPasswords() bool {
	var file struct {
		Users map[string]string `yaml:"basic_auth_users"`
	}
	text, err := os.ReadFile(n.configFile)
	return err == nil && yaml.Unmarshal(text, &file) == nil && len(file.Users) > 0
}
