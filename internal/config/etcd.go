package config

import (
	"net"
	"net/url"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// Etcd says where the store is, if it is in etcd. Only a restart changes it.
type Etcd struct {
	// Endpoints are URLs. With none, the store is in the state folder.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	User, PasswordFile        string
}

// endpoints reads the list of servers. The other fields must have been read,
// since a certificate makes https the default.
func (e *Etcd) endpoints(s setting) (urls []string) {
	if (e.CertFile == "") != (e.KeyFile == "") {
		s.errorf("EBROKERD_ETCD_CERT_FILE and EBROKERD_ETCD_KEY_FILE go together")
	}
	if (e.User == "") != (e.PasswordFile == "") {
		s.errorf("EBROKERD_ETCD_USER and EBROKERD_ETCD_PASSWORD_FILE go together")
	}
	scheme := "http"
	if e.CAFile != "" || e.CertFile != "" {
		scheme = "https"
	}
	for _, entry := range lsfconf.List(s.value) {
		schemeless := !strings.Contains(entry, "://")
		if schemeless {
			entry = scheme + "://" + entry
		}
		// The entry is not quoted back: it may hold a password.
		u, err := url.Parse(entry)
		if err != nil || !isProxy(u) || u.User != nil || (u.Scheme != scheme && u.Scheme != "https") {
			s.errorf("%s takes entries such as %s://etcd1:2379, with no user or path", s.key, scheme)
			continue
		}
		if u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), "2379")
		}
		if schemeless && scheme == "http" && e.PasswordFile != "" && isRemote(u.Host) {
			s.errorf("%s: the password would cross the network in the clear; write https://%s, or http://%[2]s to allow that", s.key, u.Host)
		}
		urls = append(urls, u.Scheme+"://"+u.Host)
	}
	return urls
}
