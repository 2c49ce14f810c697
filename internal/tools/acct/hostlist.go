package acct

import (
	"errors"
	"fmt"

	"github.com/ebroker-project/ebroker/internal/syntax/hostlist"
)

// expandHosts gives each name of one of Slurm's host lists once.
func expandHosts(list string) ([]string, error) {
	names, err := hostlist.Expand(list)
	switch {
	case errors.Is(err, hostlist.ErrTooMany):
		return nil, fmt.Errorf("its host list %w", err)
	case err != nil:
		return nil, fmt.Errorf("its host list %.40q cannot be read", list)
	}
	return distinct(names), nil
}
