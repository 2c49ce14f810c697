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

func (l *loader) etcd() Etcd {
	get := l.settings.get
	cert, user, endpoints := get("EBROKERD_ETCD_CERT_FILE"), get("EBROKERD_ETCD_USER"), get("EBROKERD_ETCD_ENDPOINTS")
	e := Etcd{
		CAFile: get("EBROKERD_ETCD_CA_FILE").path(), CertFile: cert.path(), KeyFile: get("EBROKERD_ETCD_KEY_FILE").path(),
		User: user.value, PasswordFile: get("EBROKERD_ETCD_PASSWORD_FILE").path(),
	}
	if (e.CertFile == "") != (e.KeyFile == "") {
		endpoints.errorf("EBROKERD_ETCD_CERT_FILE and EBROKERD_ETCD_KEY_FILE go together")
	}
	if (e.User == "") != (e.PasswordFile == "") {
		endpoints.errorf("EBROKERD_ETCD_USER and EBROKERD_ETCD_PASSWORD_FILE go together")
	}
	scheme := "http"
	if e.CAFile != "" || e.CertFile != "" {
		scheme = "https"
	}
	for _, entry := range lsfconf.List(endpoints.value) {
		if !strings.Contains(entry, "://") {
			entry = scheme + "://" + entry
		}
		// The entry is not quoted back: it may hold a password.
		u, err := url.Parse(entry)
		if err != nil || !isProxy(u) || u.User != nil || (u.Scheme != scheme && u.Scheme != "https") {
			endpoints.errorf("%s takes entries such as %s://etcd1:2379, with no user or path", endpoints.key, scheme)
			continue
		}
		if u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), "2379")
		}
		e.Endpoints = append(e.Endpoints, u.Scheme+"://"+u.Host)
	}
	return e
}
