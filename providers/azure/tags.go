package azure

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ebroker-project/ebroker/providers"
	"github.com/ebroker-project/ebroker/templates"
)

// Azure's limits on tags.
const (
	maxTags      = 50
	maxTagName   = 512
	maxTagValue  = 256
	notInTagName = `<>%&\?/`
)

const (
	// tagAccount is the tag that IBM's plug-in sets, and that cost reports use.
	tagAccount = "RC_ACCOUNT"
	// tagAnyZone marks a VM whose zone we chose, because its launch named none.
	tagAnyZone = "ebroker-any-zone"
)

// checkTags refuses the tags that Azure would. Mapping them to others would
// only defeat the policies and cost reports that they are written for.
func checkTags(t *templates.Template, site providers.Site, r providers.Reporter) {
	own := providers.Ownership{Cluster: site.Cluster, Provider: t.Provider, Template: t.ID}.Tags()
	for _, tag := range own {
		if err := checkTag(tag); err != nil {
			r.Errorf("templateId", "%v", err)
		}
	}
	if room := maxTags - len(own) - len([]string{tagAccount, tagAnyZone}); len(t.Tags) > room {
		r.Errorf("instanceTags", "instanceTags has %d tags; Azure allows %d, which leaves %d beside the broker's own", len(t.Tags), maxTags, room)
	}
	seen := map[string]string{}
	for _, tag := range t.Tags {
		folded := strings.ToLower(tag.Key)
		if err := checkTag(tag); err != nil {
			r.Errorf("instanceTags", "%v", err)
		}
		if earlier, ok := seen[folded]; ok && earlier != tag.Key {
			r.Errorf("instanceTags", "tags %q and %q are one tag to Azure, which ignores case; remove one", earlier, tag.Key)
		}
		if isOwnTag(tag.Key) {
			r.Warnf("instanceTags", "tag %q is ignored: the broker keeps that name for itself", tag.Key)
		}
		seen[folded] = tag.Key
	}
}

func isOwnTag(name string) bool {
	return strings.HasPrefix(strings.ToLower(name), "ebroker-") || strings.EqualFold(name, tagAccount)
}

func checkTag(tag templates.Pair) error {
	length := func(s string) int { return len(utf16.Encode([]rune(s))) }
	switch {
	case tag.Key == "" || length(tag.Key) > maxTagName:
		return fmt.Errorf("the name of tag %.40q has %d characters; Azure allows 1 to %d", tag.Key, length(tag.Key), maxTagName)
	case strings.ContainsAny(tag.Key, notInTagName) || strings.ContainsFunc(tag.Key, unicode.IsControl):
		return fmt.Errorf("tag %q: Azure allows none of %s in a tag's name, and no control character", tag.Key, notInTagName)
	case length(tag.Value) > maxTagValue:
		return fmt.Errorf("the value of tag %q has %d characters; Azure allows %d", tag.Key, length(tag.Value), maxTagValue)
	}
	return nil
}

func tagsFor(l providers.Launch) (map[string]*string, error) {
	tags := map[string]*string{tagAccount: new(l.Ownership.Account)}
	for _, tag := range l.Template.Tags {
		if !isOwnTag(tag.Key) {
			tags[tag.Key] = new(tag.Value)
		}
	}
	for _, tag := range l.Ownership.Tags() {
		if err := checkTag(tag); err != nil {
			return nil, failure(providers.BadTemplate, "%v", err)
		}
		tags[tag.Key] = new(tag.Value)
	}
	return tags, nil
}

// tagValue reads a tag as Azure does, whatever the case of its name.
func tagValue(tags map[string]*string, name string) string {
	if v, ok := tags[name]; ok {
		return value(v)
	}
	for k, v := range tags {
		if strings.EqualFold(k, name) {
			return value(v)
		}
	}
	return ""
}
