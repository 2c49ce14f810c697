package render

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/templates"
)

func TestQueuesAreFencedAndOrdered(t *testing.T) {
	// Each is a queue's lines, and what they become.
	queues := [][2]string{
		{"QUEUE_NAME = plain\n", "QUEUE_NAME = plain\nRES_REQ = select[!awshost]\n"},
		{"QUEUE_NAME = long\n RES_REQ  = \"select[mg || \\\n r1m<1] span[hosts=1]\"  # why\nNICE = 1\n", "QUEUE_NAME = long\n RES_REQ  = select[(mg ||  r1m<1) && !awshost] span[hosts=1]  # why\nNICE = 1\n"},
		{"QUEUE_NAME = cloud\nRC_HOSTS = awshost\n", "QUEUE_NAME = cloud\nRC_HOSTS = awshost\nRES_REQ = order[-ebroker_rank:r15s:pg]\n"},
		{"QUEUE_NAME = timed\n#if time(8:00-18:00)\nNICE = 1\n#endif\n", "QUEUE_NAME = timed\n#if time(8:00-18:00)\nNICE = 1\n#endif\nRES_REQ = select[!awshost]\n"},
		{"QUEUE_NAME = own\nHOSTS = onsite XXX_lsfmc_XXX\n", "QUEUE_NAME = own\nHOSTS = onsite head\n"},
		{"QUEUE_NAME = wide\nHOSTS = wide\n", "QUEUE_NAME = wide\nHOSTS = wide\nRES_REQ = select[!awshost]\n"},
		{"QUEUE_NAME = fenced\nRES_REQ=mg\n"},
		{"QUEUE_NAME = shared\n"},
		{"QUEUE_NAME = compound\nRES_REQ = 1*{mg} + {mg}\n"},
		{"QUEUE_NAME = nightly\n#if time(8:00-18:00)\nRC_HOSTS = none\n#else\nRC_HOSTS = all\n#endif\n"},
	}
	var before, want string
	for _, q := range queues {
		if q[1] == "" {
			q[1] = q[0]
		}
		before, want = before+"Begin Queue\n"+q[0]+"End Queue\n", want+"Begin Queue\n"+q[1]+"End Queue\n"
	}
	s := newSite(t, map[string]string{
		"default.lsf.conf": "LSF_DYNAMIC_HOST_WAIT_TIME=3\n", "default.lsf.shared": "# none\n", "default.lsf.cluster": members,
		"lsbatch/default/configdir/lsb.hosts":  "Begin HostGroup\nGROUP_NAME GROUP_MEMBER\nonsite (compute-0)\nwide (all)\nEnd HostGroup\n",
		"lsbatch/default/configdir/lsb.queues": before,
	})
	borrowed := []templates.Attribute{{Name: "awshost", Kind: templates.Boolean, Number: 1}}
	s.Borrowed = []*templates.Template{{ID: "a", Attributes: borrowed}, {ID: "b", Attributes: borrowed}}
	s.Site = &config.Config{Templates: s.Borrowed, SharedQueues: []string{"shared"}}
	equal(t, s.render()["lsbatch/lab/configdir/lsb.queues"], want)
	mentions(t, strings.Join(s.warnings, "\n"), "gets no fence: its RES_REQ is no fence, since it is compound", "this section is left as it is")

	s.write(s.Templates, "lsbatch/default/configdir/lsb.queues", want)
	s.write(s.Templates, "lsbatch/default/configdir/lsb.applications", "Begin Application\nNAME = sim\nRC_ACCOUNT = sim\nEnd Application\n")
	files := s.render()
	equal(t, files["lsbatch/lab/configdir/lsb.queues"], want)
	mentions(t, files["lsbatch/lab/configdir/lsb.applications"], "\nRES_REQ = select[!defined(rc_account) || rc_account=='sim']\nEnd")
}
