// Package elim reports a host's GPUs to LSF, as an external load program.
package elim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/ebroker-project/ebroker/internal/node/pci"
)

const interval = 15 * time.Second

// Resources are all that can be reported, as LSF_RESOURCES would list them.
const Resources = "ngpus gpu_numas gpu_topology"

// ErrNotAsked says that LSF expects none of [Resources] from this host.
var ErrNotAsked = errors.New("LSF_RESOURCES names none of " + Resources)

// Run writes a line of the resources that asked names, at once and then every
// 15 s. It returns nil when ctx ends or the reader has gone.
func Run(ctx context.Context, w io.Writer, asked string, scan func() (pci.Functions, error)) error {
	names := slices.DeleteFunc(strings.Fields(Resources), func(name string) bool { return !slices.Contains(strings.Fields(asked), name) })
	if len(names) == 0 {
		return ErrNotAsked
	}
	for {
		functions, err := scan()
		if err != nil {
			return err
		}
		// LIM must get a line whole, so it is one write.
		if _, err := io.WriteString(w, report(names, functions.GPUs())); errors.Is(err, syscall.EPIPE) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil
		}
	}
}

func report(names []string, gpus pci.Functions) string {
	perNode := map[int]int{}
	for _, gpu := range gpus {
		perNode[gpu.NUMANode]++
	}
	var counts []string
	for _, node := range slices.Sorted(maps.Keys(perNode)) {
		counts = append(counts, strconv.Itoa(perNode[node]))
	}
	if counts == nil {
		counts = []string{"0"}
	}
	values := map[string]string{
		"ngpus":        strconv.Itoa(len(gpus)),
		"gpu_numas":    strconv.Itoa(len(perNode)),
		"gpu_topology": strings.Join(counts, "+"),
	}
	line := strconv.Itoa(len(names))
	for _, name := range names {
		line += fmt.Sprintf(" %s %s", name, values[name])
	}
	return line + "\n"
}
