package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

const everySetting = `
LSB_RC_QUERY_INTERVAL=15
LSB_RC_UPDATE_INTERVAL="500ms"
lsb_rc_external_host_idle_time = 0   # never
LSB_RC_EXTERNAL_HOST_MAX_TTL=120.0
LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME=30s:5
LSB_RC_REQUEUE_BUFFER=45
LSB_RC_TEMPLATE_REQUEST_DELAY=3
EBROKERD_HOST_CLEAN_DELAY=4
EBROKERD_DISPATCH_TIME=6
EBROKERD_LEDGER_TIME=2
LSB_RC_MAX_INSTANCES_PER_TEMPLATE=1000
RC_MAX_REQUESTS=300
LSB_SLURM_BESTFIT=y
LSB_SLURM_NONLSF_USE=Y
ENABLE_RC_ACCOUNT_REQUEST_BY_USER=Y
DEFAULT_RC_ACCOUNT_PER_PROJECT=Y
LSF_STRIP_DOMAIN=.EC2.internal:example.com
EBROKERD_HOST_PREFIX=burst
EBROKERD_HOSTS_FILE=/etc/hosts
EBROKERD_CLUSTER=one
EBROKERD_SCHEDULER=Script
EBROKERD_SCHEDULER_SCRIPT=env
EBROKERD_SCHEDULER_TIMEOUT=7
LSB_RLA_TIMEOUT=8
LSB_RLA_UPDATE=9
EBROKERD_STATE_DIR=/state
EBROKERD_SOCKET=/socket
LSF_MQ_BROKER_HOSTS="a b:1 ::1 a"
MQTT_BROKER_PORT=2
LSB_RC_MQTT_ERROR_LIMIT=11
`

func TestEverySetting(t *testing.T) {
	cfg := files{"ebrokerd.conf": everySetting}.load(t)
	equal(t, cfg.Timing, config.Timing{
		Query: 15 * time.Second, Update: 500 * time.Millisecond, TTL: 2 * time.Hour, AbnormalSoft: 30 * time.Second, AbnormalHard: 5 * time.Minute, AbnormalHardSet: true,
		IdleSet:       true,
		RequeueBuffer: 45 * time.Second, RequestDelay: 3 * time.Minute, CleanDelay: 4 * time.Minute, Dispatch: 6 * time.Minute,
		Ledger: 48 * time.Hour,
	})
	equal(t, cfg.Limits, config.Limits{PerTemplate: 1000, PerEvaluation: 300, BestFit: true})
	equal(t, cfg.Accounts, config.Accounts{ByUser: true, PerProject: true})
	equal(t, cfg.Naming, config.Naming{StripDomains: []string{".ec2.internal", ".example.com"}, Prefix: "burst", HostsFile: "/etc/hosts"})
	equal(t, cfg.Scheduler, config.Scheduler{Kind: "script", Script: "env", Timeout: 7 * time.Second, SlurmTimeout: 8 * time.Second, SlurmUpdate: 9 * time.Second})
	equal(t, cfg.Daemon, config.Daemon{StateDir: "/state", Socket: "/socket"})
	equal(t, cfg.MQTT, config.MQTT{Brokers: []string{"a:2", "b:1", "[::1]:2"}, ErrorLimit: 11})
}

func TestTheLaterSourceWins(t *testing.T) {
	site := files{}
	for i, source := range [][2]string{
		{"lsb.params", "Begin Parameters\nMAX_JOB_NUM=9\nRC_MAX_REQUESTS = 1\nEnd Parameters"},
		{"lsf.conf", "LSF_LIM_PORT=7869\nLSF_LIM_PORT=1\nRC_MAX_REQUESTS=2"},
		{"ebrokerd.conf", "RC_MAX_REQUESTS=3"},
		{"$RC_MAX_REQUESTS", " 4 "},
	} {
		site[source[0]] = source[1]
		equal(t, site.load(t).Limits.PerEvaluation, i+1)
	}
	equal(t, files{"lsf.conf": "RC_MAX_REQUESTS=2", "ebrokerd.conf": "RC_MAX_REQUESTS="}.load(t).Limits.PerEvaluation, 0)
	equal(t, files{"lsf.conf": "MQTT_BROKER_HOST=own\nLSF_MQ_BROKER_HOSTS=lsf"}.load(t).MQTT.Brokers, []string{"own:1883"})
}

func TestProblemsOfSettings(t *testing.T) {
	const bad, odd = "lsf.conf:1: error: ", "lsf.conf:1: warning: "
	checkEach(t, inFile("lsf.conf"), map[string]string{
		"LSB_RC_QUERY_INTERVAL=0":                       bad + "LSB_RC_QUERY_INTERVAL is 0",
		"LSB_RC_EXTERNAL_HOST_IDLE_TIME=-5":             bad + `LSB_RC_EXTERNAL_HOST_IDLE_TIME: "-5" is negative`,
		"LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME=60:10":      bad + "…comes before the soft one",
		"LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME=1:2:3":      bad + "…is not a time",
		"RC_MAX_REQUESTS=-1":                            bad + "RC_MAX_REQUESTS is -1, and cannot be negative",
		"RC_MAX_REQUESTS=1,000":                         bad + "…is not a whole number",
		"MQTT_BROKER_PORT=70000":                        bad + "…must be from 1 to 65535",
		"MQTT_BROKER_HOST=tcp://u:" + secret + "@h":     bad + "MQTT_BROKER_HOST takes host names",
		"LSB_SLURM_BESTFIT=maybe":                       bad + "…is not a Boolean",
		"EBROKERD_SCHEDULER=pbs":                        bad + "…one of: lsf, slurm, gridengine, script",
		"EBROKERD_HOST_PREFIX=a_b":                      bad + "EBROKERD_HOST_PREFIX",
		"EBROKERD_CLUSTER=../x":                         bad + "EBROKERD_CLUSTER",
		"RC_MAX_REQUESTS=0":                             odd + "RC_MAX_REQUESTS is 0, which limits nothing",
		"LSB_RC_QUERY_INTERVAL={{ n }}":                 odd + "LSB_RC_QUERY_INTERVAL: unfilled placeholder",
		"LSB_RC_QUERY_INTERVALL=1":                      odd + `unknown key "LSB_RC_QUERY_INTERVALL"; did you mean "LSB_RC_QUERY_INTERVAL"?`,
		"LSF_STRIP_DOMIAN=.a":                           odd + `…did you mean "LSF_STRIP_DOMAIN"?`,
		"LSB_RC_SOMETHING_NEW=1":                        odd + "…it has no effect",
		"LSB_RLA_PORT=6883":                             odd + "LSB_RLA_PORT has no effect",
		"LSF_ENABLE_EXTSCHEDULER=Y":                     odd + "LSF_ENABLE_EXTSCHEDULER has no effect",
		"LSB_SLURM_NONLSF_USE=N":                        odd + "LSB_SLURM_NONLSF_USE has no effect",
		"EBROKERD_SCHEDULER_SCRIPT=/x":                  odd + "EBROKERD_SCHEDULER_SCRIPT has no effect",
		"LSB_RC_EXTERNAL_HOST_FLAG=aws":                 odd + "…IBM's own connector, which must be off",
		"LSB_RLA_WORKDIR=/tmp/rla":                      odd + "LSB_RLA_WORKDIR puts the store in /tmp/rla",
		"LSB_RLA_WORKDIR=/a\nEBROKERD_STATE_DIR=/tmp/b": odd + "LSB_RLA_WORKDIR has no effect",
		"RC_MAX_REQUESTS=x\nrc_max_requests=2":          "lsf.conf:2: warning: duplicate key RC_MAX_REQUESTS overrides the one on line 1",
	})
	files{"ebrokerd.conf": "COLOUR=red"}.load(t, `ebrokerd.conf:1: warning: unknown key "COLOUR"`)
	files{"$LSB_RLA_UPDATE": "x"}.load(t, "environment: error: LSB_RLA_UPDATE")
	files{"lsf.conf": "LSB_RC_EXTERNAL_HOST_FLAG=aws\nEBROKERD_SCHEDULER=slurm"}.load(t)
}

func TestReservations(t *testing.T) {
	for text, want := range map[string]config.Reservations{
		"LSF_UNIT_FOR_LIMITS=KB":                       {},
		"LSF_UNIT_FOR_LIMITS=MB":                       {},
		"LSF_UNIT_FOR_LIMITS=gb":                       {Unit: "G"},
		"LSF_UNIT_FOR_LIMITS=T\nLSF_ENABLE_TMP_UNIT=Y": {Unit: "T", TmpUnit: true},
		"RESOURCE_RESERVE_PER_TASK=Y":                  {PerTask: true},
		"RESOURCE_RESERVE_PER_SLOT=Y":                  {PerTask: true},
	} {
		equal(t, files{"lsf.conf": text}.load(t).Reservations, want)
	}
	files{"lsf.conf": "LSF_UNIT_FOR_LIMITS=GiB"}.load(t, "lsf.conf:1: error: LSF_UNIT_FOR_LIMITS")
}

func TestAbnormalTimes(t *testing.T) {
	for text, want := range map[string][2]time.Duration{"5": {5, 60}, "90": {90, 90}, "0": {0, 0}, "0:30": {0, 30}, "5 : 0": {5, 0}, ":30": {10, 30}} {
		timing := files{"$LSB_RC_EXTERNAL_HOST_ABNORMAL_TIME": text}.load(t).Timing
		if got := [2]time.Duration{timing.AbnormalSoft / time.Minute, timing.AbnormalHard / time.Minute}; got != want {
			t.Errorf("%q gives %d minutes, want %d", text, got, want)
		}
	}
}

func TestStateDir(t *testing.T) {
	const share = "EBROKERD_CLUSTER=one\nLSB_SHAREDIR=/share\n"
	for settings, want := range map[string]string{
		share:                              "/var/lib/ebroker",
		share + "EBROKERD_SCHEDULER=slurm": "/share/one/rla_workdir",
		share + "LSB_RLA_WORKDIR=/tmpfs/":  "/tmpfs",
	} {
		equal(t, files{"lsf.conf": settings}.load(t).Daemon.StateDir, want)
	}
	cwd := t.TempDir()
	t.Chdir(cwd)
	cfg := files{"ebrokerd.conf": "EBROKERD_STATE_DIR=state", "$EBROKERD_SOCKET": "socket"}.load(t)
	equal(t, cfg.Daemon, config.Daemon{StateDir: cfg.Dir + "/state", Socket: cwd + "/socket"})
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, " 10 ": 10 * time.Minute, "10.0": 10 * time.Minute, ".5": 30 * time.Second,
		"500ms": 500 * time.Millisecond, "20 S": 20 * time.Second, "1h 30m": 90 * time.Minute, "1.5d": 36 * time.Hour,
		"5 minutes": 5 * time.Minute, "2147483647": 3650 * 24 * time.Hour,
	} {
		if got, err := config.ParseDuration(text, time.Minute); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "-1s", "1h30", "1,5", "1.2.3s", "5w", "m", "NaN", "1e30", "99999999999999999999h", "1e-12"} {
		if got, err := config.ParseDuration(text, time.Minute); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
	if got, err := config.ParseDuration("5", 0); err == nil {
		t.Errorf("with no unit, 5 gives %v", got)
	}
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "settings.md"))
	if err != nil {
		t.Fatal(err)
	}
	o := files{}.options()
	o.Getenv = func(key string) string {
		if !strings.Contains(string(manual), "`"+strings.ToUpper(key)+"`") {
			t.Errorf("docs/settings.md lacks %s", key)
		}
		return ""
	}
	_, problems := config.Load(files{}.site(t), o)
	checkProblems(t, problems)
}
