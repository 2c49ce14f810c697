package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/api"
	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/sys/cmdline"
	"github.com/ebroker-project/ebroker/internal/tools/admin"
)

func csvFlag() cli.Flag { return &cli.BoolFlag{Name: "csv", Usage: "print CSV"} }

func acctCommand() *cli.Command {
	return &cli.Command{
		Name:      "acct",
		Usage:     "list the finished jobs of LSF, Slurm or Grid Engine, with the instances that ran them",
		ArgsUsage: "FILE",
		Flags: []cli.Flag{
			csvFlag(),
			&cli.StringFlag{Name: "annotate", Usage: "write lsb.acct to `COPY`, or - for stdout, with the instance IDs in its records"},
		},
		Action: action(parseAcct),
	}
}

func costCommand() *cli.Command {
	return &cli.Command{
		Name:  "cost",
		Usage: "estimate the rate now, and what compute has cost this month or in another period",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "by", Value: "template", Usage: "tell apart by these `NAMES`, of \"account provider template\""},
			&cli.StringFlag{Name: "t", Usage: "go back this `TIME`, such as 12h or 7d"},
			&cli.StringFlag{Name: "since", Usage: "begin at this `DATE`, such as 2026-01-05 or 2026-01-05T10:00"},
			&cli.StringFlag{Name: "until", Usage: "end just before this `DATE`"},
			providerFlag(),
			csvFlag(),
		},
		Action: action(parseCost),
	}
}

func parseAcct(cmd *cli.Command) (task, error) {
	a := admin.Accounting{File: cmd.Args().First(), Copy: cmd.String("annotate"), StateDir: func() (string, error) { return findStore(cmd) }}
	if cmd.IsSet("annotate") && (a.Copy == "" || cmd.Bool("csv")) {
		return nil, errors.New("--annotate needs a name for the copy, and cannot go with --csv")
	}
	return func(ctx context.Context, c admin.Console) error { return c.Acct(ctx, a) }, cmdline.ExpectArgs(cmd, 1, 1)
}

// findStore gives the daemon's state folder.
func findStore(cmd *cli.Command) (string, error) {
	// With no drivers there are errors, and none of them bears on the folder.
	cfg, _ := config.Load(confDir(cmd), config.Options{Getenv: os.Getenv})
	if len(cfg.Etcd.Endpoints) > 0 || os.Getenv("EBROKERD_ETCD_ENDPOINTS") != "" {
		return "", errors.New("it is in etcd")
	}
	return cmp.Or(cfg.Daemon.StateDir, os.Getenv("EBROKERD_STATE_DIR"), config.DefaultStateDir), nil
}

func parseCost(cmd *cli.Command) (task, error) {
	q := api.Query{Provider: cmd.String("p")}
	var faults [4]error
	q.By, faults[0] = api.ParseGrouping(cmp.Or(cmd.String("by"), "template"))
	q.Since, faults[1] = parseDate(cmd, "since")
	q.Until, faults[2] = parseDate(cmd, "until")
	if cmd.IsSet("t") {
		if cmd.IsSet("since") {
			return nil, errors.New("give -t or --since, and not both")
		}
		var span time.Duration
		span, faults[3] = config.ParseDuration(cmd.String("t"), 0)
		q.Since = cmp.Or(q.Until, time.Now()).Add(-span)
	}
	return func(ctx context.Context, c admin.Console) error { return c.Cost(ctx, q) }, errors.Join(append(faults[:], cmdline.ExpectArgs(cmd, 0, 0))...)
}

// parseDate reads a flag's time, which is local unless it has an offset. It is zero if the flag is not given.
func parseDate(cmd *cli.Command, flag string) (time.Time, error) {
	if !cmd.IsSet(flag) {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly, "2006-01"} {
		if t, err := time.ParseInLocation(layout, cmd.String(flag), time.Local); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("--%s is %q; give a date such as 2026-01-05, or 2026-01-05T10:00", flag, cmd.String(flag))
}
