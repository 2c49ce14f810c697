// Ebadmin reads and steers a running ebrokerd. Through a link named badmin or
// bhosts it also answers those commands' uses for the resource connector.
package main

import (
	"os"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
	"github.com/ebroker-project/ebroker/internal/tools/admin"
)

func main() { cmdline.Exit("ebadmin", run(os.Args)) }

func run(argv []string) error {
	args, ours := admin.Translate(argv)
	if !ours {
		return admin.HandOver(argv)
	}
	return cmdline.Run(newRoot(), args)
}

func newRoot() *cli.Command {
	return &cli.Command{
		Name:  "ebadmin",
		Usage: "read and steer a running ebrokerd",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "socket", Usage: "the daemon's socket, at `PATH`; by default EBROKERD_SOCKET"},
			&cli.StringFlag{Name: "conf", Usage: "look for the socket's setting in `DIR`; by default $LSF_ENVDIR"},
			&cli.BoolFlag{Name: "dry-run", Usage: "ask the dry run, and not the real daemon"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Commands: []*cli.Command{
			{Name: "rc", Usage: "read and steer the resource connector", Commands: append(readingCommands(), steeringCommands()...)},
			hostsCommand(),
			acctCommand(),
		},
	}
}
