package config_test

import (
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
)

func TestTheListenerAndTheGroup(t *testing.T) {
	cfg := files{"web.yml": "", "ebrokerd.conf": "EBROKERD_LISTEN=:8642\nEBROKERD_WEB_CONFIG_FILE=web.yml\nEBROKERD_ADMIN_GROUP=\"hpc admins\""}.load(t)
	equal(t, []string{cfg.Daemon.Listen, cfg.Daemon.WebConfigFile, cfg.Daemon.AdminGroup}, []string{":8642", cfg.Dir + "/web.yml", "hpc admins"})
	for _, address := range []string{"127.0.0.1:0", "[::1]:80", "head-1.example:8642"} {
		equal(t, files{"$EBROKERD_LISTEN": address}.load(t).Daemon.Listen, address)
	}
}

func TestACertificateTurnsOnTLSAndItsPort(t *testing.T) {
	cfg := files{"ca": "", "cert": "", "key": "", "password": "", "ebrokerd.conf": `MQTT_BROKER_HOST=a b:1
EBROKERD_MQTT_CA_FILE=ca
EBROKERD_MQTT_CERT_FILE=cert
EBROKERD_MQTT_KEY_FILE=key
EBROKERD_MQTT_USER=daemon
EBROKERD_MQTT_PASSWORD_FILE=password`}.load(t)
	want := config.MQTTSecurity{
		TLS: true, CAFile: cfg.Dir + "/ca", CertFile: cfg.Dir + "/cert", KeyFile: cfg.Dir + "/key", User: "daemon", PasswordFile: cfg.Dir + "/password",
	}
	equal(t, cfg.MQTTSecurity, want)
	equal(t, cfg.MQTT.Brokers, []string{"a:8883", "b:1"})
	equal(t, files{"$EBROKERD_MQTT_TLS": "y"}.load(t).MQTTSecurity, config.MQTTSecurity{TLS: true})

	want.User = "ann"
	client, _ := config.LoadClient(cfg.Dir, func(key string) string { return map[string]string{"EBROKERD_MQTT_USER": "ann"}[key] })
	equal(t, client.MQTTSecurity, want)
}

func TestProblemsOfAccess(t *testing.T) {
	const bad, odd = "lsf.conf:1: error: ", "lsf.conf:1: warning: "
	checkEach(t, inFile("lsf.conf"), map[string]string{
		"EBROKERD_LISTEN=8642":                                bad + "EBROKERD_LISTEN takes host:port",
		"EBROKERD_LISTEN=:70000":                              bad + "EBROKERD_LISTEN takes host:port",
		"EBROKERD_LISTEN=http://u:" + secret + "@h:1":         bad + "EBROKERD_LISTEN takes host:port",
		"EBROKERD_WEB_CONFIG_FILE=lsf.conf":                   odd + "EBROKERD_WEB_CONFIG_FILE has no effect",
		"EBROKERD_WEB_CONFIG_FILE=gone\nEBROKERD_LISTEN=:1":   odd + "EBROKERD_WEB_CONFIG_FILE names a file that is not there",
		"EBROKERD_MQTT_CERT_FILE=lsf.conf":                    bad + "EBROKERD_MQTT_CERT_FILE needs EBROKERD_MQTT_KEY_FILE",
		"EBROKERD_MQTT_KEY_FILE=lsf.conf":                     bad + "EBROKERD_MQTT_KEY_FILE needs EBROKERD_MQTT_CERT_FILE",
		"EBROKERD_MQTT_PASSWORD_FILE=lsf.conf":                bad + "EBROKERD_MQTT_PASSWORD_FILE needs EBROKERD_MQTT_USER",
		"EBROKERD_MQTT_TLS=N\nEBROKERD_MQTT_CA_FILE=lsf.conf": bad + "EBROKERD_MQTT_TLS is off",
	})
	checkEach(t, inFile("lsf.conf"), map[string]string{
		"EBROKERD_WEB_HOSTS=*.example.com\nEBROKERD_LISTEN=:1": bad + "EBROKERD_WEB_HOSTS takes host names",

		"EBROKERD_MQTT_PASSWORD_FILE=lsf.conf\nEBROKERD_MQTT_USER=u\nMQTT_BROKER_HOST=mq": bad + "EBROKERD_MQTT_PASSWORD_FILE would cross the network",

		"EBROKERD_ETCD_ENDPOINTS=e\nEBROKERD_ETCD_USER=u\nEBROKERD_ETCD_PASSWORD_FILE=lsf.conf": bad + "EBROKERD_ETCD_ENDPOINTS: the password would cross",
	})
}
