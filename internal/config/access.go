package config

import (
	"errors"
	"net"
	"os"
	"strconv"
)

func (l *loader) daemon() Daemon {
	get := l.settings.get
	webConfig := get("EBROKERD_WEB_CONFIG_FILE")
	d := Daemon{
		StateDir: l.stateDir(), Socket: l.socket(), AdminGroup: get("EBROKERD_ADMIN_GROUP").value,
		Listen: get("EBROKERD_LISTEN").address(), WebConfigFile: webConfig.existing(),
	}
	if d.Listen == "" {
		webConfig.noEffect("EBROKERD_LISTEN is not set")
	}
	return d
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

func (l *loader) mqttSecurity() MQTTSecurity {
	get := l.settings.get
	tls, user, password := get("EBROKERD_MQTT_TLS"), get("EBROKERD_MQTT_USER"), get("EBROKERD_MQTT_PASSWORD_FILE")
	cert, key := get("EBROKERD_MQTT_CERT_FILE"), get("EBROKERD_MQTT_KEY_FILE")
	s := MQTTSecurity{
		CAFile: get("EBROKERD_MQTT_CA_FILE").existing(), CertFile: cert.existing(), KeyFile: key.existing(),
		User: user.value, PasswordFile: password.existing(),
	}
	certified := s.CAFile != "" || s.CertFile != ""
	s.TLS = tls.flag(certified)
	if certified && !s.TLS {
		tls.errorf("%s is off, and yet a certificate is named; remove one or the other", tls.key)
	}
	cert.needs(key)
	key.needs(cert)
	password.needs(user)
	return s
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
