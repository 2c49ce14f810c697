package config

import (
	"maps"
	"slices"
)

// SettingKeys are all the keys that loading a site looks up in ebrokerd.conf.
func SettingKeys(dir string, o Options) []string {
	l := newLoader(&report{}, dir, o)
	l.readSite()
	return slices.Sorted(maps.Keys(l.settings.own.asked))
}
