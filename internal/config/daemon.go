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

// readSettings reads what lsf.conf, ebrokerd.conf and the environment say.
// Each key is asked for on every run, because that is what makes it known.
func (l *loader) readSettings() {
	get := l.settings.get
	l.Timing = l.timing()
	l.Limits = Limits{
		PerTemplate:   get("LSB_RC_MAX_INSTANCES_PER_TEMPLATE").limit(),
		PerEvaluation: get("RC_MAX_REQUESTS").limit(),
		BestFit:       get("LSB_SLURM_BESTFIT").flag(false),
	}
	l.Accounts = Accounts{
		ByUser:     get("ENABLE_RC_ACCOUNT_REQUEST_BY_USER").flag(false),
		PerProject: get("DEFAULT_RC_ACCOUNT_PER_PROJECT").flag(false),
	}
	l.Reservations = l.reservations()
	l.Naming = l.naming()
	l.Scheduler = l.scheduler()
	l.Daemon = l.daemon()
	l.MQTT = l.mqtt()
	l.Etcd = l.etcd()
	l.warnOfIgnored()
}

func (l *loader) mqtt() MQTT {
	l.MQTTSecurity = l.mqttSecurity() // it decides the default port
	return MQTT{Brokers: l.brokers(), ErrorLimit: l.settings.get("LSB_RC_MQTT_ERROR_LIMIT").number(1, maxCount, 10)}
}

// limit is a cap for which 0 is none.
func (s setting) limit() int {
	n := s.number(0, maxCount, -1)
	if n == 0 {
		s.warnf(`%s is 0, which limits nothing; to stop buying, use "ebadmin rc pause" or a maxNumber of 0`, s.key)
	}
	return max(n, 0)
}

func (l *loader) timing() Timing {
	get := l.settings.get
	t := Timing{
		Query:         get("LSB_RC_QUERY_INTERVAL").period(time.Second, 30*time.Second),
		Update:        get("LSB_RC_UPDATE_INTERVAL").period(time.Second, 0),
		Idle:          get("LSB_RC_EXTERNAL_HOST_IDLE_TIME").duration(time.Minute, time.Hour),
		TTL:           get("LSB_RC_EXTERNAL_HOST_MAX_TTL").duration(time.Minute, 0),
		RequeueBuffer: get("LSB_RC_REQUEUE_BUFFER").period(time.Second, 30*time.Second),
		RequestDelay:  get("LSB_RC_TEMPLATE_REQUEST_DELAY").duration(time.Minute, 10*time.Minute),
		CleanDelay:    get("EBROKERD_HOST_CLEAN_DELAY").duration(time.Minute, time.Hour),
		Ledger:        get("EBROKERD_LEDGER_TIME").duration(24*time.Hour, 400*24*time.Hour),
		Dispatch:      get("EBROKERD_DISPATCH_TIME").period(time.Minute, 2*time.Minute),
	}
	t.AbnormalSoft, t.AbnormalHard = abnormalTimes(get("LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME"))
	return t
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

func (l *loader) reservations() Reservations {
	get := l.settings.get
	unit := get("LSF_UNIT_FOR_LIMITS").keyword("kb", "mb", "gb", "tb", "pb", "eb", "k", "m", "g", "t", "p", "e")
	return Reservations{
		// KB is a unit for limits only: a requirement is then in MB.
		Unit:    strings.ToUpper(strings.Trim(unit, "kmb")),
		TmpUnit: get("LSF_ENABLE_TMP_UNIT").flag(false),
		PerTask: get("RESOURCE_RESERVE_PER_TASK").flag(get("RESOURCE_RESERVE_PER_SLOT").flag(false)),
	}
}

// A prefix leaves room in a 63-byte label for "-255-255-255-255".
var hostPrefix = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,46}$`)

func (l *loader) naming() Naming {
	prefix := l.settings.get("EBROKERD_HOST_PREFIX")
	if prefix.set() && !hostPrefix.MatchString(prefix.value) {
		prefix.errorf("%s is %.60q, but the start of a host name has only letters, digits and hyphens, 47 at most", prefix.key, prefix.value)
	}
	n := Naming{Prefix: prefix.value, HostsFile: l.settings.get("EBROKERD_HOSTS_FILE").path()}
	for _, domain := range lsfconf.List(strings.ReplaceAll(l.settings.get("LSF_STRIP_DOMAIN").value, ":", " ")) {
		domain = strings.Trim(domain, ".")
		if domain != "" {
			n.StripDomains = append(n.StripDomains, "."+strings.ToLower(domain))
		}
	}
	return n
}

func (l *loader) scheduler() Scheduler {
	get := l.settings.get
	script := get("EBROKERD_SCHEDULER_SCRIPT")
	s := Scheduler{
		Kind:         cmp.Or(get("EBROKERD_SCHEDULER").keyword(LSF, Slurm, GridEngine, Script), LSF),
		Script:       script.path(),
		Timeout:      get("EBROKERD_SCHEDULER_TIMEOUT").period(time.Second, time.Minute),
		SlurmTimeout: get("LSB_RLA_TIMEOUT").period(time.Second, 10*time.Second),
		SlurmUpdate:  get("LSB_RLA_UPDATE").period(time.Second, 10*time.Minute),
	}
	if !strings.Contains(script.value, "/") && !present(s.Script) {
		s.Script = script.value // for PATH to find
	}
	if s.Kind != Script {
		script.noEffect("EBROKERD_SCHEDULER is " + s.Kind + ", not script")
	} else {
		script.runs(s.Script, "the daemon will not start")
	}
	return s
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
