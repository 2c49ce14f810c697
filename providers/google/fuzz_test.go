package google

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ebroker-project/ebroker/providers"
)

func FuzzAnOwnerIsReadBack(f *testing.F) {
	f.Add("Lab", "größe 1", `{"ebroker": {"cluster": "other"}}`)
	f.Add("lab", labelValue("a.b"), "{")
	f.Fuzz(func(t *testing.T, cluster, account, rewritten string) {
		if !utf8.ValidString(cluster) || !utf8.ValidString(account) {
			return
		}
		o := providers.Ownership{Cluster: cluster, Account: account}
		if got := readOwner(ownLabels(o), describeOwner(o), providers.Ownership{}); got != o {
			t.Errorf("%+v is read as %+v", o, got)
		}
		if got := readOwner(ownLabels(o), rewritten, o); got != o {
			t.Errorf("with the description %q, %+v is read as %+v", rewritten, o, got)
		}
	})
}

func FuzzAResourceIsReadBack(f *testing.F) {
	f.Add("default")
	f.Add("https://compute.invalid/compute/v1/projects/q/regions/r/subnetworks/s")
	f.Add("projects/q/global/images/family/f")
	f.Add("zones/")
	f.Fuzz(func(t *testing.T, text string) {
		base := resource{project: "p", zone: "z", collection: "things"}
		r := base.with(text)
		if r.project == "" || lastPart(r.name) == "" || strings.Contains(r.project+r.region+r.zone+r.name, ".") {
			return // Google refuses it
		}
		if again := base.with(r.String()); again.String() != r.String() {
			t.Errorf("%q is read as %s, and that as %s", text, r, again)
		}
	})
}
