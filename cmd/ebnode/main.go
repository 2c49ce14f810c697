// Ebnode runs on a borrowed host. It tells the scheduler who the host is and
// what it has, and ends a host that its cluster has forgotten.
package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/cmdline"
	"github.com/ebroker-project/ebroker/internal/node/metadata"
	"github.com/ebroker-project/ebroker/internal/table"
)

func main() { cmdline.Exit("ebnode", cmdline.Run(newRoot(), os.Args[1:])) }

func newRoot() *cli.Command {
	return &cli.Command{
		Name:  "ebnode",
		Usage: "prepare and look after a borrowed host",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "sysfs", Usage: "read `DIR` in place of /sys", Value: "/sys", Sources: cli.EnvVars("EBNODE_SYSFS")},
			&cli.StringFlag{Name: "metadata-url", Usage: "the cloud's metadata service, at `URL`", Value: metadata.DefaultURL, Sources: cli.EnvVars("EBNODE_METADATA_URL")},
		},
		Commands: []*cli.Command{resourcesCommand()},
	}
}

func warn(err error) { fmt.Fprintln(os.Stderr, "ebnode: warning:", table.Text(err.Error())) }
