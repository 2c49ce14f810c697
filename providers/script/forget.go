package script

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebroker-project/ebroker/providers"
)

// howToForget is the command by which an administrator vouches that a machine or a request is over.
func (p *provider) howToForget(id string) string {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	return "echo " + quote(id) + " >> " + quote(filepath.Join(p.DataDir, forgetFile))
}

// forgetListed ends what the administrator has listed. It takes only requests that are
// overdue and machines whose returns went unconfirmed, so an old line does no harm.
func (p *provider) forgetListed(b *book) {
	text, _ := os.ReadFile(filepath.Join(p.DataDir, forgetFile)) // Without it, nothing is forgotten.
	for line := range strings.Lines(string(text)) {
		id := strings.TrimSpace(line)
		if m := b.byID[id]; m != nil && m.Returns > len(batchSizes) && m.State != providers.Gone {
			m.end()
		}
		if i := slices.IndexFunc(b.Requests, func(r *request) bool { return r.ID == id }); i >= 0 && b.Requests[i].overdue() {
			b.Requests[i].Finished = true
		}
	}
}
