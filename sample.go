// Package ebroker holds the sample site, which the sandbox runs and from which
// a real site can be started.
package ebroker

import "embed"

// Sample is a site with all three clouds. Its root is a --conf folder.
//
//go:embed hostProviders.json conf
var Sample embed.FS
