package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// GuardedMosquitto is a broker with a second port, which takes only TLS with a
// client certificate and a password. Its first port is open, for watching it.
type GuardedMosquitto struct {
	*Mosquitto
	// GuardedAddr is on 127.0.0.1.
	GuardedAddr    string
	Server, Client Identity
	// PasswordFile holds the password of User.
	User, PasswordFile string
}

// StartGuardedMosquitto runs a broker until the test ends.
func StartGuardedMosquitto(t testing.TB) *GuardedMosquitto {
	t.Helper()
	const password = " open sesame # "
	dir := t.TempDir()
	m := &GuardedMosquitto{
		Mosquitto: StartMosquitto(t, false), Server: NewIdentity(t, "broker"), Client: NewIdentity(t, "client"),
		User: "ebroker", PasswordFile: filepath.Join(dir, "password"),
	}
	port, hashes := FreePort(t), filepath.Join(dir, "hashes")
	m.GuardedAddr = fmt.Sprint("127.0.0.1:", port)
	if output, err := exec.Command(Peer(t, "mosquitto_passwd"), "-c", "-b", hashes, m.User, password).CombinedOutput(); err != nil {
		t.Fatalf("mosquitto_passwd: %v\n%s", err, output)
	}
	open, err := os.ReadFile(m.conf)
	if err != nil {
		t.Fatal(err)
	}
	conf := fmt.Sprintf("per_listener_settings true\n%slistener %d 127.0.0.1\nallow_anonymous false\npassword_file %s\n"+
		"certfile %s\nkeyfile %s\ncafile %s\nrequire_certificate true\n", open, port, hashes, m.Server.CertFile, m.Server.KeyFile, m.Client.CertFile)
	for path, text := range map[string]string{m.conf: conf, m.PasswordFile: password + "\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m.Stop()
	m.Start()
	WaitPort(t, m.GuardedAddr)
	return m
}

// Settings are those with which ebroker reaches the guarded port.
func (m *GuardedMosquitto) Settings() map[string]string {
	return map[string]string{
		"MQTT_BROKER_HOST": m.GuardedAddr, "EBROKERD_MQTT_CA_FILE": m.Server.CertFile,
		"EBROKERD_MQTT_CERT_FILE": m.Client.CertFile, "EBROKERD_MQTT_KEY_FILE": m.Client.KeyFile,
		"EBROKERD_MQTT_USER": m.User, "EBROKERD_MQTT_PASSWORD_FILE": m.PasswordFile,
	}
}
