package config

import (
	"errors"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

func (c *Config) webConfigFile(s setting) string {
	path := s.existing()
	if c.Daemon.Listen == "" {
		s.noEffect("EBROKERD_LISTEN is not set")
	}
	return path
}

func (c *Config) webHosts(s setting) []string {
	names := lsfconf.List(s.value)
	if slices.ContainsFunc(names, func(name string) bool { return !isHost(name) }) {
		s.errorf("%s takes host names, as in status.example.com, with no port, wildcard or URL", s.key)
	}
	if c.Daemon.Listen == "" {
		s.noEffect("EBROKERD_LISTEN is not set")
	}
	return names
}

// address is a "host:port" to listen on. With no host it stands for every interface.
func (s setting) address() string {
	host, port, err := net.SplitHostPort(s.value)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	// The value is not quoted back: a URL may hold a password.
	if s.set() && (err != nil || (host != "" && !isHost(host))) {
		s.errorf("%s takes host:port, as in 127.0.0.1:8642, or :8642 for every interface, and no URL", s.key)
	}
	return s.value
}

// existing is the path of a file that the daemon cannot start without. Its
// absence only warns, since the configuration may be checked on another machine.
func (s setting) existing() string {
	path := s.path()
	if _, err := os.Stat(path); path != "" && errors.Is(err, os.ErrNotExist) {
		s.warnf("%s names a file that is not there, %s, and the daemon does not start without it", s.key, path)
	}
	return path
}

// MQTTSecurity is the settings that begin EBROKERD_MQTT_. It has the fields of
// mqtt.Security, and converts to it. That type is not used here because the
// core imports this package, and must not depend on a network client.
type MQTTSecurity struct {
	TLS                       bool
	CAFile, CertFile, KeyFile string
	User, PasswordFile        string
}

// useTLS is on by default where a certificate is named.
func (m *MQTTSecurity) useTLS(s setting) bool {
	certified := m.CAFile != "" || m.CertFile != ""
	on := s.flag(certified)
	if certified && !on {
		s.errorf("%s is off, and yet a certificate is named; remove one or the other", s.key)
	}
	return on
}

func (l *loader) checkMQTTSignIn() {
	get := l.settings.get
	cert, key := get("EBROKERD_MQTT_CERT_FILE"), get("EBROKERD_MQTT_KEY_FILE")
	cert.needs(key)
	key.needs(cert)
	password := get("EBROKERD_MQTT_PASSWORD_FILE")
	password.needs(get("EBROKERD_MQTT_USER"))
	if password.set() && !l.MQTTSecurity.TLS && !get("EBROKERD_MQTT_TLS").set() && slices.ContainsFunc(l.MQTT.Brokers, isRemote) {
		password.errorf("%s would cross the network in the clear; set EBROKERD_MQTT_TLS to Y, or to N to allow that", password.key)
	}
}

// isRemote reports whether a "host:port" is beyond loopback.
func isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}

func (s setting) needs(other setting) {
	if s.set() && !other.set() {
		s.errorf("%s needs %s", s.key, other.key)
	}
}

// mqttPort is the port that IANA has given to the protocol in use.
func (c *Config) mqttPort() int {
	if c.MQTTSecurity.TLS {
		return 8883
	}
	return 1883
}
