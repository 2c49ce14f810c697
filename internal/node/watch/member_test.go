package watch

import (
	"errors"
	"testing"

	"github.com/ebroker-project/ebroker/internal/test/testenv"
)

func TestWhatASchedulersAnswerMeans(t *testing.T) {
	const (
		heading = "echo HOST_NAME STATUS MAX; "
		badHost = `[ $# = 1 ] || { echo "$2: Bad host name, host group name or cluster name" >&2; exit 255; }; `
		denied  = `echo 'error: denied: host "a" is neither submit nor admin host' >&2; exit 1`
		loaded  = `echo "<qhost><host name='$EBNODE_HOST'><hostvalue name='mem_used'>`
	)
	programs := map[string]string{"lsf": "bhosts", "slurm": "scontrol", "gridengine": "qhost"}
	for _, c := range []struct{ scheduler, script, running, want string }{
		{"lsf", heading + "echo alias ok 4", "", "member"},
		{"lsf", heading + "echo $EBNODE_HOST closed_Adm 4", "", "member"},
		{"lsf", badHost + heading + "echo ${EBNODE_HOST%%.*}.other.example ok 4", "", "member"},
		{"lsf", heading + "echo $EBNODE_HOST unavail 4", "", "no member"},
		{"lsf", badHost + heading + "echo x$EBNODE_HOST ok 4", "", "no member"},
		{"lsf", badHost + "echo LSF is down >&2; exit 255", "", "silence"},
		{"lsf", "true", "", "silence"},
		{"lsf", "echo 'Unable to open file lsf.conf' >&2; exit 255", "", "cannot ask"},
		{"slurm", "echo NodeName=a State=DOWN+DRAIN Reason=NOT_RESPONDING", "", "member"},
		{"slurm", "echo NodeName=a State=ALLOCATED+NOT_RESPONDING", "", "no member"},
		{"slurm", "echo No nodes in the system", "", "no member"},
		{"slurm", "echo Unable to contact slurm controller >&2; exit 1", "", "silence"},
		{"slurm", "echo fatal: Could not establish a configuration source >&2; exit 1", "", "cannot ask"},
		{"gridengine", loaded + `1G</hostvalue></host></qhost>"`, "", "member"},
		{"gridengine", loaded + `-</hostvalue></host></qhost>"`, "", "no member"},
		{"gridengine", denied, "", "no member"},
		{"gridengine", denied, "/usr/sbin/sge_execd|", "silence"},
		{"gridengine", "echo Please set the environment variable SGE_ROOT.; exit 1", "", "cannot ask"},
	} {
		testenv.StandIn(t, programs[c.scheduler], c.script)
		err := Schedulers[c.scheduler].Ask(t.Context(), procWith(t, c.running, ""))
		got := "silence"
		switch {
		case err == nil:
			got = "member"
		case errors.Is(err, ErrNoMember):
			got = "no member"
		case errors.Is(err, ErrCannotAsk):
			got = "cannot ask"
		}
		if got != c.want {
			t.Errorf("%+v: got %s: %v", c, got, err)
		}
	}
}
