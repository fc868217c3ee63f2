package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// syncNetworkJob returns the job that configures the pod network from the Node's pod CIDRs and the published routes.
func (a *agent) syncNetworkJob() func(context.Context) error {
	var synced podnet.Config
	var syncedAt time.Time
	return func(ctx context.Context) error {
		config := podnet.Config{Node: a.settings.Name, ClusterCIDRs: a.settings.PodCIDRs, Addresses: a.settings.Addresses}
		if own, known := a.api.ownNode(); known {
			config.NodeCIDRs = own.Spec.PodCIDRs
		}
		if configMap, known := a.api.connection.Load().routes.One(); known {
			routes, err := podnet.ParseRoutes(configMap)
			config.Routes, config.RoutesKnown = routes, err == nil
		}
		// An unchanged config is skipped: the Node changes often, and checking the firewall means running programs.
		if reflect.DeepEqual(config, synced) && time.Since(syncedAt) < recheckEvery {
			return nil
		}
		if err := podnet.Sync(ctx, config); err != nil {
			return err
		}
		synced, syncedAt = config, time.Now()
		return nil
	}
}
