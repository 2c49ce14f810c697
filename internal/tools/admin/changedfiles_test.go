package admin

import (
	"strings"
	"testing"

	"github.com/ebroker-project/ebroker/internal/api"
)

func TestTheViewNamesChangedFiles(t *testing.T) {
	var p page
	describeView(&p, api.View{ChangedFiles: []string{"lsb.queues", "more"}})
	if got := p.text.String(); !strings.Contains(got, "until `ebadmin rc reload`: lsb.queues, more\n") {
		t.Errorf("the view is:\n%s", got)
	}
}
