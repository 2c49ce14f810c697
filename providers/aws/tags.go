package aws

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// EC2's limits.
const (
	maxTags     = 50
	maxTagKey   = 127
	maxTagValue = 256
	maxUserData = 16 << 10
)

const (
	ownPrefix = "ebroker-"
	// tagWeights holds a weighted template's "type=slots" list, so that an
	// instance with no record is still counted right.
	tagWeights = ownPrefix + "weights"
	// tagAccount is the tag by which IBM's plug-ins let sites divide their bill.
	tagAccount = "RC_ACCOUNT"
)

// What each kind of launch tags.
var (
	runResources   = []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface}
	fleetResources = append([]types.ResourceType{types.ResourceTypeFleet}, runResources...)
)

// resolveTags drops the site's tags that cannot be set, and checks the rest.
func (s *Spec) resolveTags(t *templates.Template, r providers.Reporter) {
	t.Tags = usableTags(t.Tags, "instanceTags", r)
	l := providers.Launch{Template: t, Ownership: providers.Ownership{Provider: t.Provider, Template: t.ID}}
	for _, spec := range s.tagSpecifications(l, fleetResources) {
		if n, own := len(spec.Tags), len(ownTags(l)); n > maxTags {
			r.Errorf("instanceTags", "there are %d tags; EC2 allows %d, and ebroker needs %d of them", n-own, maxTags, own)
			return
		}
	}
}

func usableTags(tags []templates.Pair, key string, r providers.Reporter) []templates.Pair {
	var usable []templates.Pair
	for _, tag := range tags {
		switch lower := strings.ToLower(tag.Key); {
		case strings.HasPrefix(lower, "aws:"):
			r.Warnf(key, `tag %q is left out: AWS reserves keys that start with "aws:"`, tag.Key)
		case strings.HasPrefix(lower, ownPrefix) || tag.Key == tagAccount:
			r.Warnf(key, "tag %q is left out: ebroker sets %s and the keys that start with %q", tag.Key, tagAccount, ownPrefix)
		case tag.Key == "" || utf8.RuneCountInString(tag.Key) > maxTagKey:
			r.Errorf(key, "tag key %q has %d characters; EC2 allows 1 to %d", tag.Key, utf8.RuneCountInString(tag.Key), maxTagKey)
		case utf8.RuneCountInString(tag.Value) > maxTagValue:
			r.Errorf(key, "the value of tag %q has %d characters; EC2 allows %d", tag.Key, utf8.RuneCountInString(tag.Value), maxTagValue)
		case !printable(tag.Key + tag.Value):
			r.Errorf(key, "tag %q holds a control character, which EC2 cannot list", tag.Key)
		default:
			usable = append(usable, tag)
		}
	}
	return usable
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// tagSpecifications gives each resource the fleet file's tags, the template's
// and ours. Of two with one key, the later wins.
func (s *Spec) tagSpecifications(l providers.Launch, resources []types.ResourceType) []types.TagSpecification {
	own := ownTags(l)
	var specs []types.TagSpecification
	for _, resource := range resources {
		var pairs []templates.Pair
		if s.Fleet != nil {
			pairs = s.Fleet.Tags[resource]
		}
		var tags []types.Tag
		for _, p := range slices.Concat(pairs, l.Template.Tags, own) {
			tags = slices.DeleteFunc(tags, func(t types.Tag) bool { return *t.Key == p.Key })
			tags = append(tags, types.Tag{Key: &p.Key, Value: &p.Value})
		}
		specs = append(specs, types.TagSpecification{ResourceType: resource, Tags: tags})
	}
	return specs
}

func ownTags(l providers.Launch) []templates.Pair {
	var tags []templates.Pair
	for _, p := range l.Ownership.Tags() {
		tags = append(tags, encodeTag(p.Key, p.Value)...)
	}
	if l.Template.Weighted {
		var weights []string
		for _, p := range l.Template.Pools {
			weights = append(weights, p.Type+"="+strconv.Itoa(p.Weight))
		}
		slices.Sort(weights)
		tags = append(tags, encodeTag(tagWeights, strings.Join(slices.Compact(weights), "/"))...)
	}
	account := templates.Pair{Key: tagAccount, Value: l.Ownership.Account}
	if !printable(account.Value) || utf8.RuneCountInString(account.Value) > maxTagValue {
		account = encodeTag(tagAccount, account.Value)[0]
	}
	return append(tags, account)
}

// encodeTag turns any value into tags that EC2 keeps unchanged and that hold no
// wildcard of its filters. Unusual bytes are percent-encoded, and what is too
// long for one tag continues in key-2, key-3 and so on.
func encodeTag(key, value string) []templates.Pair {
	var b strings.Builder
	for _, c := range []byte(value) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("+-=._:/@", c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	var tags []templates.Pair
	for rest := b.String(); rest != "" || len(tags) == 0; {
		n := min(len(rest), maxTagValue)
		tags = append(tags, templates.Pair{Key: partKey(key, len(tags)), Value: rest[:n]})
		rest = rest[n:]
	}
	return tags
}

func partKey(key string, part int) string {
	if part == 0 {
		return key
	}
	return key + "-" + strconv.Itoa(part+1)
}

// tagSet is an instance's tags.
type tagSet []types.Tag

// value is the reverse of encodeTag.
func (tags tagSet) value(key string) string {
	var joined string
	for part := 0; len(joined) == part*maxTagValue; part++ {
		want := partKey(key, part)
		if i := slices.IndexFunc(tags, func(t types.Tag) bool { return sdk.ToString(t.Key) == want }); i >= 0 {
			joined += sdk.ToString(tags[i].Value)
		}
	}
	if value, err := url.PathUnescape(joined); err == nil {
		return value
	}
	return joined
}

// weight is the slots of an instance of the type, or 0 outside a weighted template.
func (tags tagSet) weight(vmType string) int {
	for entry := range strings.SplitSeq(tags.value(tagWeights), "/") {
		if text, ok := strings.CutPrefix(entry, vmType+"="); ok {
			weight, _ := strconv.Atoi(text)
			return max(weight, 0)
		}
	}
	return 0
}

// userData is the boot script as EC2 takes it. It is nil where there is none,
// which leaves a launch template's own in force.
func userData(l providers.Launch) (*string, error) {
	script := l.BootScript()
	if len(script) > maxUserData {
		return nil, &providers.Error{Class: providers.BadTemplate, Message: fmt.Sprintf(
			"user_data.sh is %d bytes with its variables; EC2 allows %d, so move some of it into the image", len(script), maxUserData)}
	}
	return optional(base64.StdEncoding.EncodeToString([]byte(script))), nil
}
