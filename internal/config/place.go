package config

import "github.com/ebroker-project/ebroker/templates"

// Place is where something is written, as a problem gives it.
type Place struct {
	File string
	Line int
}

// Where finds one of the configuration's templates in its file.
func (c *Config) Where(t *templates.Template) Place { return c.places[t] }
