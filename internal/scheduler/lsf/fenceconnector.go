package lsf

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebroker-project/ebroker/internal/config"
	"github.com/ebroker-project/ebroker/internal/scheduler"
	"github.com/ebroker-project/ebroker/providers"
)

const turnConnectorOff = "remove LSB_RC_EXTERNAL_HOST_FLAG from lsf.conf and schmod_demand from lsb.modules, and run badmin mbdrestart"

// connectorWait is how long a start waits to hear whether LSF has a host of IBM's connector.
const connectorWait = 5 * time.Second

// ConnectorInFiles fails if the files turn IBM's own connector on.
func ConnectorInFiles(cfg *config.Config) error {
	if cfg.Scheduler.ConnectorFlag == "" {
		return nil
	}
	return fmt.Errorf("LSB_RC_EXTERNAL_HOST_FLAG is set, so IBM's own connector is on, and both would buy hosts; %s", turnConnectorOff)
}

// Connector fails if the files or the cluster show that IBM's own connector is on.
// A cluster that does not answer shows nothing.
func Connector(ctx context.Context, cfg *config.Config) error {
	if err := ConnectorInFiles(cfg); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectorWait)
	defer cancel()
	hosts, _ := New(cfg).(*cluster).batchHosts(ctx)
	return connectorAmong(hosts)
}

func connectorAmong(hosts []scheduler.Host) error {
	i := slices.IndexFunc(hosts, func(h scheduler.Host) bool { return strings.EqualFold(h.Detail, "closed_RC") })
	if i < 0 {
		return nil
	}
	return fmt.Errorf("%s is closed_RC, so IBM's own connector is on; %s", hosts[i].Name, turnConnectorOff)
}

func (c *cluster) proveAlone(hosts []scheduler.Host) providers.Finding {
	const subject = "lack of another connector"
	if err := cmp.Or(ConnectorInFiles(c.cfg), connectorAmong(hosts)); err != nil {
		return providers.Refutedf(subject, "%v", err)
	}
	return providers.Provedf(subject, "LSB_RC_EXTERNAL_HOST_FLAG is not set, and no host is closed_RC")
}
