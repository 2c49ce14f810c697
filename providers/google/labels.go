package google

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Google's limits on labels and descriptions.
const (
	maxLabels           = 64
	maxLabelLength      = 63
	maxDescriptionBytes = 2048
)

// The labels that IBM's plug-in sets, on which a site's billing may rest.
const (
	accountLabel = "rc_account"
	bulkLabel    = "bulk_id"
)

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9_-]`)
	digested   = regexp.MustCompile(`_[0-9a-f]{16}$`)
)

// labelValue maps any text to a label value, and different texts to different values.
// A text that Google accepts stays as it is, unless it could pass for a mapped one.
func labelValue(text string) string {
	if len(text) <= maxLabelLength && !notInLabel.MatchString(text) && !digested.MatchString(text) {
		return text
	}
	return withDigest(text, text)
}

func withDigest(stem, text string) string {
	sum := sha256.Sum256([]byte(text))
	digest := fmt.Sprintf("_%x", sum[:8])
	stem = notInLabel.ReplaceAllString(strings.ToLower(stem), "-")
	return stem[:min(len(stem), maxLabelLength-len(digest))] + digest
}

// siteLabel is the label for one of instanceTags, which IBM's plug-in lower-cases.
func siteLabel(tag templates.Pair) (key, value string) {
	key, value = strings.ToLower(tag.Key), labelValue(strings.ToLower(tag.Value))
	if key == "" || key[0] < 'a' || key[0] > 'z' {
		return withDigest("x"+key, key), value
	}
	return labelValue(key), value
}

// ownLabels are the labels that every launch sets.
func ownLabels(o providers.Ownership) map[string]string {
	labels := map[string]string{accountLabel: labelValue(strings.ToLower(o.Account)), bulkLabel: labelValue(bulkID(o))}
	for _, tag := range o.Tags() {
		labels[tag.Key] = labelValue(tag.Value)
	}
	return labels
}

func bulkID(o providers.Ownership) string { return "bulk-" + o.Launch }

func checkLabels(tags []templates.Pair, r providers.Reporter) {
	const key = "instanceTags"
	own := ownLabels(providers.Ownership{})
	written := map[string]string{}
	for _, tag := range tags {
		k, v := siteLabel(tag)
		if _, ours := own[k]; ours {
			r.Warnf(key, "tag %q is ignored, because the broker sets that label itself", tag.Key)
			continue
		}
		if first, ok := written[k]; ok && first != tag.Key {
			r.Errorf(key, "tags %q and %q would be one label, because Google's labels are lower-case; rename one", first, tag.Key)
		}
		written[k] = tag.Key
		if k != strings.ToLower(tag.Key) || v != strings.ToLower(tag.Value) {
			r.Warnf(key, "tag %q becomes the label %s=%s: Google allows %d lower-case letters, digits, _ and -, and a key starts with a letter",
				tag.Key, k, v, maxLabelLength)
		}
	}
	if len(written)+len(own) > maxLabels {
		r.Errorf(key, "there are %d tags, but Google allows %d labels and the broker needs %d of them", len(written), maxLabels, len(own))
	}
}

// ownerNote is an instance's description. It holds the exact values that the
// labels cannot, in a field that listings return without the bulky metadata.
type ownerNote struct {
	Ownership providers.Ownership `json:"ebroker"`
}

func describeOwner(o providers.Ownership) string {
	text, _ := json.Marshal(ownerNote{o}) // Strings always marshal.
	return string(text)
}

// readOwner is the reverse of ownLabels and describeOwner. The labels decide. One
// that holds a digest is replaced by its original text, if the description or
// known has a value that gives the same label.
func readOwner(labels map[string]string, description string, known providers.Ownership) providers.Ownership {
	var note ownerNote
	_ = json.Unmarshal([]byte(description), &note) // Someone may have rewritten it.
	spellings := append(note.Ownership.Tags(), known.Tags()...)
	return providers.ReadOwnership(func(key string) string {
		label := labels[key]
		if !digested.MatchString(label) {
			return label
		}
		for _, tag := range spellings {
			if tag.Key == key && labelValue(tag.Value) == label {
				return tag.Value
			}
		}
		return label
	})
}

// startupScript is the boot script, with the variable that IBM's plug-in adds
// on this cloud if the script uses it.
func startupScript(l providers.Launch) string {
	const name = "bulkInsertId"
	if !strings.Contains(l.Template.BootScript, name) {
		return l.BootScript()
	}
	variables := append(l.Variables(), templates.Pair{Key: name, Value: bulkID(l.Ownership)})
	return strings.ReplaceAll(l.Template.BootScript, providers.Placeholder, providers.Exports(variables))
}
