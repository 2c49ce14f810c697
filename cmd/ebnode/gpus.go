package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/ebroker-project/ebroker/internal/node/elim"
	"github.com/ebroker-project/ebroker/internal/node/pci"
	"github.com/ebroker-project/ebroker/internal/sys/pipe"
	"github.com/ebroker-project/ebroker/internal/sys/table"
)

func gpusCommand() *cli.Command {
	return &cli.Command{
		Name:  "gpus",
		Usage: "list the NVIDIA GPUs, with or without a driver",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "draw every PCI function, not only the way to each GPU"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: listGPUs,
	}
}

func listGPUs(_ context.Context, cmd *cli.Command) error {
	functions, err := pci.Scan(cmd.String("sysfs"), warn)
	if err != nil {
		return err
	}
	gpus := functions.GPUs()
	if cmd.Bool("json") {
		return table.JSON(os.Stdout, map[string]pci.Functions{"gpus": gpus})
	}
	shown := gpus
	if cmd.Bool("all") {
		shown = functions
	}
	_, err = fmt.Printf("%sGPUs: %d\n", functions.Tree(shown), len(gpus))
	return err
}

func elimCommand() *cli.Command {
	return &cli.Command{
		Name:   "elim",
		Usage:  "report the GPUs to LSF's LIM; a link named elim.ebnode does the same",
		Action: reportLoad,
	}
}

func reportLoad(ctx context.Context, cmd *cli.Command) error {
	asked, listed := os.LookupEnv("LSF_RESOURCES")
	abortValue, err := strconv.ParseUint(os.Getenv("ELIM_ABORT_VALUE"), 10, 8)
	runByLIM := err == nil
	if !listed && !runByLIM {
		asked = elim.Resources
	}

	pipe.SurviveReaders()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		elim.AwaitHangUp(int32(syscall.Stdout))
		stop()
	}()

	err = elim.Run(ctx, os.Stdout, asked, func() (pci.Functions, error) { return pci.Scan(cmd.String("sysfs"), warn) })
	if errors.Is(err, elim.ErrNotAsked) && runByLIM {
		return exitStatus(abortValue)
	}
	return err
}
