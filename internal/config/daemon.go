package config

import (
	"cmp"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/syntax/lsfconf"
)

// limit is a cap for which 0 is none.
func (s setting) limit() int {
	n := s.number(0, maxCount, -1)
	if n == 0 {
		s.warnf(`%s is 0, which limits nothing; to stop buying, use "ebadmin rc pause" or a maxNumber of 0`, s.key)
	}
	return max(n, 0)
}

func abnormalTimes(s setting) (soft, hard time.Duration) {
	first, second := s.cut()
	soft = first.duration(time.Minute, 10*time.Minute)
	if !second.set() && soft == 0 {
		return 0, 0
	}
	hard = second.duration(time.Minute, max(soft, time.Hour))
	if hard != 0 && hard < soft {
		s.errorf("%s: the hard limit (%v) comes before the soft one (%v); write soft:hard, as in 10:60", s.key, hard, soft)
	}
	return soft, hard
}

func (l *loader) setsHardLimit() bool {
	_, hard := l.settings.get("LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME").cut()
	return hard.set()
}

func (l *loader) setsIdleTime() bool { return l.settings.get("LSB_RC_EXTERNAL_HOST_IDLE_TIME").set() }

func sizeUnit(s setting) string {
	unit := s.keyword("kb", "mb", "gb", "tb", "pb", "eb", "k", "m", "g", "t", "p", "e")
	// LSF applies KB only to limits, and then reads a requirement in MB, the default.
	return strings.ToUpper(strings.Trim(unit, "kmb"))
}

// reservePerTask also takes the key's older name.
func (l *loader) reservePerTask() bool {
	return l.settings.get("RESOURCE_RESERVE_PER_TASK").flag(l.settings.get("RESOURCE_RESERVE_PER_SLOT").isOn())
}

// validPrefix leaves room in a 63-byte label for "-255-255-255-255".
var validPrefix = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,46}$`)

func hostPrefix(s setting) string {
	if s.set() && !validPrefix.MatchString(s.value) {
		s.errorf("%s is %.60q, but the start of a host name has only letters, digits and hyphens, 47 at most", s.key, s.value)
	}
	return s.value
}

func stripDomains(s setting) (domains []string) {
	for _, domain := range lsfconf.List(strings.ReplaceAll(s.value, ":", " ")) {
		domain = strings.Trim(domain, ".")
		if domain != "" {
			domains = append(domains, "."+strings.ToLower(domain))
		}
	}
	return domains
}

func schedulerKind(s setting) string { return cmp.Or(s.keyword(LSF, Slurm, GridEngine, Script), LSF) }

func (c *Config) schedulerScript(s setting) string {
	path := s.path()
	if !strings.Contains(s.value, "/") && !s.report.present(path) {
		path = s.value // for PATH to find
	}
	if c.Scheduler.Kind != Script {
		s.noEffect("EBROKERD_SCHEDULER is " + c.Scheduler.Kind + ", not script")
	} else {
		s.runs(path, "the daemon will not start")
	}
	return path
}

func (l *loader) stateDir() string {
	own, work := l.settings.get("EBROKERD_STATE_DIR"), l.settings.get("LSB_RLA_WORKDIR")
	share := l.settings.lookup("LSB_SHAREDIR")
	if own.set() {
		work.noEffect("EBROKERD_STATE_DIR is set")
		return own.path()
	}
	if !work.set() && l.Scheduler.Kind == Slurm && l.Cluster != "" && share.filled().set() {
		work = share.part(filepath.Join(share.value, l.Cluster, "rla_workdir"))
	}
	dir := cmp.Or(work.path(), DefaultStateDir)
	if strings.HasPrefix(dir+"/", "/tmp/") || strings.HasPrefix(dir+"/", "/var/tmp/") {
		work.warnf("%s puts the store in %s, which the system may empty; set EBROKERD_STATE_DIR to a lasting folder", work.key, dir)
	}
	return dir
}

func (l *loader) socket() string {
	return cmp.Or(l.settings.get("EBROKERD_SOCKET").path(), "/run/ebroker/ebrokerd.sock")
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || hostName.MatchString(host)
}

// brokers prefers the site's own broker to those that LSF starts.
func (l *loader) brokers() []string {
	port := l.settings.get("MQTT_BROKER_PORT").number(1, 65535, l.mqttPort())
	hosts, lsfs := l.settings.get("MQTT_BROKER_HOST"), l.settings.get("LSF_MQ_BROKER_HOSTS")
	if !hosts.set() {
		hosts = lsfs
	}
	var brokers []string
	for _, entry := range lsfconf.List(hosts.value) {
		host, own, err := net.SplitHostPort(entry)
		if err != nil {
			host, own = strings.Trim(entry, "[]"), strconv.Itoa(port)
		}
		// The entry is not quoted back: a URL may hold a password.
		if n, err := strconv.ParseUint(own, 10, 16); err != nil || n == 0 || !isHost(host) {
			hosts.errorf("%s takes host names or addresses, each with an optional :port, and no URL", hosts.key)
		} else if broker := net.JoinHostPort(host, own); !slices.Contains(brokers, broker) {
			brokers = append(brokers, broker)
		}
	}
	return brokers
}

func (l *loader) takesDynamicHosts() bool {
	s, _ := l.settings.lsf.lookup("LSF_DYNAMIC_HOST_WAIT_TIME")
	return s.set()
}

func (l *loader) warnOfIgnored() {
	get := l.settings.get
	for _, ignored := range []struct{ key, why string }{
		{"LSB_RC_MAX_NEWDEMAND", "RC_MAX_REQUESTS, or a policy's StepValue, limits how fast hosts are bought"},
		{"LSB_DEBUG_EBROKERD", "it is for IBM's daemon"},
		{"LSB_START_EBROKERD", "it is for IBM's daemon"},
		{"LSB_RLA_PORT", "ebroker runs Slurm's own commands, and has no allocation adapter to listen for"},
		{"LSF_ENABLE_EXTSCHEDULER", "the scheduler places jobs itself, and ebroker only adds and removes hosts"},
	} {
		get(ignored.key).noEffect(ignored.why)
	}
	if s := get("LSB_SLURM_NONLSF_USE"); !s.flag(true) {
		s.noEffect("ebroker always behaves as if it were Y, and leaves alone the jobs and nodes that are not its own")
	}
	if s := get("LSB_RC_EXTERNAL_HOST_FLAG"); s.set() && l.Scheduler.Kind == LSF {
		s.warnf(`%s turns on IBM's own connector, which must be off beside "ebrokerd run": both would buy hosts, and ours may stay closed_RC. `+
			"Remove it, and the schmod_demand line of lsb.modules", s.key)
	}
}
