package exemption

import (
	"context"
	"errors"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
)

// BeginRecovery exempts bootlet's pods, RecoveryUser and the cluster's node from every hook that might match them.
// It asks no hook first: their servers may be away until the control plane is back.
func (c Client) BeginRecovery(ctx context.Context, cluster config.Cluster) error {
	hooks, err := c.hooks(ctx)
	if err != nil || len(hooks) == 0 {
		return err
	}
	live, liveErr := c.daemonSets(ctx)
	rendered, err := manifest.DaemonSets(cluster)
	if err := errors.Join(liveErr, err); err != nil {
		return err
	}
	own := exemptNames(live, rendered)
	for _, hook := range hooks {
		if hook.matchesBuiltIn() {
			err = errors.Join(err, c.exempt(ctx, hook, scope{daemonSets: own}), c.exempt(ctx, hook, scope{own, cluster.Node.Name}))
		}
	}
	return err
}

// EndRecovery leaves only the exemption of bootlet's pods, which is RemoveUnneeded's to take away.
func (c Client) EndRecovery(ctx context.Context) error {
	hooks, err := c.hooks(ctx)
	for _, hook := range hooks {
		if hook.has(recoveryCondition) {
			err = errors.Join(err, c.editConditions(ctx, hook, recoveryCondition))
		}
	}
	return err
}
