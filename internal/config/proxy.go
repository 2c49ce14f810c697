package config

import (
	"cmp"
	"crypto/x509"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ebroker-project/ebroker/internal/syntax/lenientjson"
	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// proxyKeys may stand in a provider's entry and in its config file. They are
// raw values, of which no problem quotes a part.
type proxyKeys struct {
	HTTPS   *lenientjson.Value `json:"HTTPS_PROXY"`
	HTTP    *lenientjson.Value `json:"HTTP_PROXY"`
	NoProxy *lenientjson.Value `json:"NO_PROXY"`
	CAFile  *lenientjson.Value `json:"CA_FILE"`
}

// proxySettings are the keys of a Proxy, each from the nearest place that sets it.
type proxySettings struct{ https, http, noProxy, caFile setting }

// with overrides the settings by those that a more specific place sets.
func (p proxySettings) with(lookup func(key string) setting) proxySettings {
	nearer := func(far setting, key string) setting {
		if near := lookup(key); near.set() {
			return near
		}
		return far
	}
	return proxySettings{
		nearer(p.https, "HTTPS_PROXY"), nearer(p.http, "HTTP_PROXY"),
		nearer(p.noProxy, "NO_PROXY"), nearer(p.caFile, "CA_FILE"),
	}
}

var (
	// javaOption is a word of a command line, which may have quoted parts.
	javaOption = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	javaProxy  = regexp.MustCompile(`^(?i)-D(https?\.(?:proxy(?:Host|Port|User|Password)|nonProxyHosts))=(?:"(.*)"|'(.*)'|(.*))$`)
)

// withJava reads the proxy from the options of IBM's Java plug-ins.
func (p proxySettings) withJava(options setting) proxySettings {
	properties := map[string]string{}
	for i, option := range javaOption.FindAllString(options.value, -1) {
		if m := javaProxy.FindStringSubmatch(option); m != nil {
			properties[strings.ToLower(m[1])] = m[2] + m[3] + m[4]
		} else {
			// The option is not quoted, since it may be part of a password.
			options.warnf("%s: option %d has no effect; only -Dhttps.proxyHost, proxyPort, proxyUser and proxyPassword, their http forms and -Dhttp.nonProxyHosts do", options.key, i+1)
		}
	}
	http, https := javaProxyURL(properties, "http", "80"), javaProxyURL(properties, "https", "443")
	skip := cmp.Or(properties["http.nonproxyhosts"], properties["https.nonproxyhosts"])
	if len(properties) > 0 && http == "" && https == "" && skip == "" {
		options.warnf("%s names no proxy without -Dhttps.proxyHost", options.key)
	}
	values := map[string]string{
		// Every cloud is reached by HTTPS, so a lone HTTP proxy is meant for that.
		"HTTPS_PROXY": cmp.Or(https, http),
		"HTTP_PROXY":  http,
		"NO_PROXY":    strings.NewReplacer("|", ",", "*.", ".").Replace(skip),
	}
	return p.with(func(key string) setting { return setting{options.place, options.key, values[key]} })
}

func javaProxyURL(properties map[string]string, scheme, defaultPort string) string {
	host := properties[scheme+".proxyhost"]
	if host == "" {
		return ""
	}
	host = strings.Trim(strings.TrimPrefix(host, "http://"), "[]/")
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(host, cmp.Or(properties[scheme+".proxyport"], defaultPort))}
	// Sites often give the credentials for one scheme only.
	for _, s := range []string{scheme, "https", "http"} {
		if user := properties[s+".proxyuser"]; user != "" {
			u.User = url.UserPassword(user, properties[s+".proxypassword"])
			break
		}
	}
	return u.String()
}

func (p proxySettings) resolve() Proxy {
	return Proxy{
		HTTPS:   p.https.proxyURL(),
		HTTP:    p.http.proxyURL(),
		NoProxy: strings.Join(lsfconf.List(p.noProxy.value), ","),
		CAFile:  p.caFile.certificates(),
	}
}

// proxyURL never quotes the value, which may hold a password.
func (s setting) proxyURL() string {
	if !s.set() || strings.EqualFold(s.value, none) {
		return ""
	}
	if !strings.Contains(s.value, "://") {
		s.value = "http://" + s.value
	}
	if u, err := url.Parse(s.value); err == nil && isProxy(u) {
		u.Path = ""
		return u.String()
	}
	s.errorf("%s does not give a proxy such as http://user:password@host:3128; check the host and the port, and percent-encode any punctuation in a URL's password", s.key)
	return ""
}

func isProxy(u *url.URL) bool {
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	// A password with a "/", "?" or "#" would spill over into what follows the host.
	bare := strings.Trim(u.Path, "/") == "" && u.RawQuery == "" && u.Fragment == ""
	return err == nil && port != 0 && bare && isHost(u.Hostname()) &&
		slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme)
}

// certificates only warns, so that the other providers go on working.
func (s setting) certificates() string {
	path := s.path()
	if path == "" {
		return ""
	}
	if pem, err := lenientjson.ReadFile(path); err != nil {
		s.warnf("%s cannot be read, and calls that need it fail until it can: %v", s.key, err)
	} else if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		s.warnf("%s: %s holds no PEM certificate, and calls that need one fail until it does", s.key, path)
	}
	return path
}

// String names the proxy without its credentials.
func (p Proxy) String() string {
	u, err := url.Parse(cmp.Or(p.HTTPS, p.HTTP))
	if err != nil || u.Host == "" {
		return none
	}
	return u.Scheme + "://" + u.Host
}
