package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/node"
	"github.com/ebroker-project/ebroker/internal/node/metadata"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

func resourcesCommand() *cli.Command {
	return &cli.Command{
		Name:  "resources",
		Usage: "learn who this host is, check it against its template, and tell the scheduler",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "lsf-conf", Usage: "mount over `FILE` a copy with this host's LSF_LOCAL_RESOURCES"},
			&cli.StringSliceFlag{Name: "omit", Usage: "leave out the LSF resource `NAME`, which lsf.shared does not declare"},
			&cli.StringFlag{Name: "print", Usage: "print only `WHAT`: slurm (for slurmd -Z --conf), gres (gres.conf), id (the instance ID) or name (the host name to take, if any)"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.StringFlag{Name: "gpu-device", Usage: "in gres.conf, the device files are `PREFIX`0 and so on", Value: "/dev/nvidia", Sources: cli.EnvVars("EBNODE_GPU_DEVICE")},
			&cli.StringFlag{Name: "user-data", Usage: "the boot script's `FILE`, if the metadata service lacks it", Value: "/var/lib/cloud/instance/user-data.txt", Sources: cli.EnvVars("EBNODE_USER_DATA")},
			&cli.DurationFlag{Name: "wait", Usage: "try the metadata service for this `TIME`", Value: time.Minute},
		},
		Action: resources,
	}
}

func resources(ctx context.Context, cmd *cli.Command) error {
	show, showErr := choosePrinter(cmd)
	client, urlErr := metadata.NewClient(cmd.String("metadata-url"))
	if err := cmp.Or(showErr, urlErr); err != nil {
		return cmdline.Misuse(cmd, err)
	}
	if cmd.Duration("wait") <= 0 {
		return cmdline.Misuse(cmd, errors.New("--wait needs a time above 0, such as 30s"))
	}
	ctx, cancel := context.WithTimeout(ctx, cmd.Duration("wait"))
	defer cancel()
	_, instance, err := client.Detect(ctx)
	if err != nil {
		return err
	}
	host, err := node.Describe(instance, node.Sources{Getenv: os.Getenv, UserDataFile: cmd.String("user-data"), Sysfs: cmd.String("sysfs"), Warn: warn})
	if err != nil {
		return err
	}
	if cmd.IsSet("lsf-conf") {
		if err := host.CoverLSFConf(cmd.String("lsf-conf"), cmd.StringSlice("omit")); err != nil {
			return err
		}
	}
	return show(host)
}

func choosePrinter(cmd *cli.Command) (func(*node.Host) error, error) {
	switch {
	case cmd.IsSet("print") && cmd.Bool("json"):
		return nil, errors.New("give --print or --json, not both")
	case cmd.Bool("json"):
		return func(h *node.Host) error { return table.JSON(os.Stdout, h) }, nil
	case !cmd.IsSet("print"):
		return func(h *node.Host) error { return h.WriteTable(os.Stdout) }, nil
	}
	text, known := map[string]func(*node.Host) string{
		"slurm": func(h *node.Host) string { return h.SlurmConf() + "\n" },
		"gres":  func(h *node.Host) string { return h.GresConf(cmd.String("gpu-device")) },
		"id":    func(h *node.Host) string { return h.ID + "\n" },
		"name":  func(h *node.Host) string { return h.Name + "\n" },
	}[cmd.String("print")]
	if !known {
		return nil, fmt.Errorf("cannot print %q; choose from slurm, gres, id, name", cmd.String("print"))
	}
	return func(h *node.Host) error {
		_, err := fmt.Print(text(h))
		return err
	}, nil
}
