package config

import "github.com/ebroker-project/ebroker/templates"

// cloudNames are how each type of provider's names begin.
var cloudNames = map[string]string{"awsProv": "ip-", "azureProv": "eb-", "googleProv": "compute-"}

// NameStart is how the names of a template's hosts begin. It is empty where that is not known.
func (c *Config) NameStart(t *templates.Template) string {
	if c.Naming.Prefix != "" {
		return c.Naming.Prefix + "-"
	}
	if p := c.Provider(t.Provider); p != nil {
		return cloudNames[p.Type]
	}
	return ""
}
