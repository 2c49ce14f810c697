package main

import (
	"context"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/site"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write the smallest working site and the permissions that it needs, overwriting nothing",
		Flags: []cli.Flag{
			confFlag(),
			&cli.StringFlag{Name: "scheduler", Usage: "the scheduler's `NAME`: lsf, slurm, gridengine or script"},
			&cli.StringFlag{Name: "cloud", Usage: "the cloud's `NAME`: aws, azure or google"},
			&cli.StringFlag{Name: "cluster", Usage: "the cluster's `NAME`; by default that of LSF's files in the folder"},
		},
		Action: onSite(func(_ context.Context, cmd *cli.Command, s *site.Site) error {
			o := site.InitOptions{
				Dir: s.Dir, Cluster: cmd.String("cluster"),
				Scheduler: strings.ToLower(cmd.String("scheduler")), Cloud: strings.ToLower(cmd.String("cloud")),
			}
			if err := o.Validate(); err != nil {
				return cmdline.Misuse(cmd, err)
			}
			made, err := site.Init(o)
			if err != nil {
				return err
			}
			return show(cmd, made)
		}),
	}
}
