package azure

import (
	"net/url"
	"strings"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

const maxCustomData = 65535

// fetchAndRun does what IBM's plug-in has the CustomScript extension do. An
// extension would cost a second write for each VM, and a wait between the two.
const fetchAndRun = `cd "$(mktemp -d)" || exit
for try in 1 2 3 4 5 6 7 8 9 10; do
	if curl -fsSL --max-time 60 -o boot.sh "$ebroker_url" || wget -q -t 1 -T 60 -O boot.sh "$ebroker_url"; then
		exec bash boot.sh
	fi
	sleep "$try"
done
echo "ebroker: cannot fetch the script that customScriptUri names" >&2
exit 1
`

// customData is what cloud-init runs at a host's first boot.
func (s *Spec) customData(l providers.Launch) string {
	if s.CustomScriptURI == "" {
		return l.BootScript()
	}
	quoted := "'" + strings.ReplaceAll(s.CustomScriptURI, "'", `'\''`) + "'"
	return "#!/bin/bash\n" + providers.Exports(withUpperCase(l.Variables())) + "\nebroker_url=" + quoted + "\n" + fetchAndRun
}

// withUpperCase adds the upper-case names that IBM's Azure plug-in exports to
// the names as written, which scripts shared with other clouds expect.
func withUpperCase(variables []templates.Pair) []templates.Pair {
	var all []templates.Pair
	for _, v := range variables {
		all = append(all, v)
		if upper := strings.ToUpper(v.Key); upper != v.Key {
			all = append(all, templates.Pair{Key: upper, Value: v.Value})
		}
	}
	return all
}

// checkBoot never quotes customScriptUri, which may carry a signature.
func (s *Spec) checkBoot(t *templates.Template, site providers.Site, r providers.Reporter) {
	switch u, err := url.Parse(s.CustomScriptURI); {
	case s.CustomScriptURI == "":
		if t.BootScript == "" && len(t.UserData) > 0 {
			r.Warnf("userData", "userData reaches no host: there is no customScriptUri and no user_data.sh")
		}
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		r.Unusablef("customScriptUri", "customScriptUri is not an http or https URL")
	case u.User != nil || u.Query().Has("sig"):
		r.Warnf("customScriptUri", "customScriptUri holds a secret, which will be kept in the broker's store and on every host; let it grant no more than reading that script")
	}
	if s.CustomScriptURI != "" && t.BootScript != "" {
		r.Warnf("customScriptUri", "user_data.sh is not sent, because customScriptUri is set")
	}

	seen := map[string]string{}
	for _, v := range t.UserData {
		upper := strings.ToUpper(v.Key)
		if earlier, ok := seen[upper]; ok && earlier != v.Key && s.CustomScriptURI != "" {
			r.Errorf("userData", "userData keys %q and %q would both be exported as %s; rename one", earlier, v.Key, upper)
		}
		seen[upper] = v.Key
	}

	longest := providers.Ownership{Cluster: site.Cluster, Provider: t.Provider, Template: t.ID, Account: strings.Repeat("a", maxTagValue)}
	if n := len(s.customData(providers.Launch{Ownership: longest, Template: t})); n > maxCustomData {
		r.Errorf("userData", "the boot script and its variables can come to %d bytes, and Azure allows %d; shorten it, or serve it from customScriptUri", n, maxCustomData)
	}
}
