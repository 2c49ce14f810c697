package lsf

import (
	"bufio"
	"context"
	"hash/fnv"
	"io"
	"strconv"
	"time"
)

// Probe goes by the queues' counts of pending and running slots. mbatchd keeps those
// up to date, so it answers without going through its jobs.
func (c *cluster) Probe(ctx context.Context) (mark string, err error) {
	sum := fnv.New64a()
	err = c.list(ctx, nil, func(r *bufio.Reader) error {
		_, err := readQueues(bufio.NewReader(io.TeeReader(r, sum)))
		return err
	}, "bqueues", "-w")
	return strconv.FormatUint(sum.Sum64(), 16), err
}

// ProbeInterval is LSF's own JOB_SCHEDULING_INTERVAL, as that is by default.
func (*cluster) ProbeInterval() time.Duration { return 5 * time.Second }
