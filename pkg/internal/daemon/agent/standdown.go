package agent

import (
	"context"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/standdown"
)

// stopIfClusterReplaced waits until a recovered cluster has replaced this node's. Then it ends the agent's other
// jobs, and keeps the node's control plane stopped.
func (a *agent) stopIfClusterReplaced(ctx context.Context, stopJobs func()) {
	if a.settings.Adopted() {
		return // its etcd is kubeadm's
	}
	server, err := a.recoveryWatcher.WaitForReplacement(ctx)
	if err != nil {
		return
	}
	stopJobs()
	standdown.KeepStopped(ctx, a.installHost(), nodestate.StandDown{RecoveredServer: server}, a.log)
}

// announceRecovery sends this node's address to the control-plane nodes from before a recovery, and returns when to do so again.
func (a *agent) announceRecovery(ctx context.Context) time.Duration {
	list, _ := a.api.connection.Load().servers.One()
	present, _ := nodestate.ParseServers(list) // an unknown list does not name this node
	if own := a.settings.Addresses; slices.ContainsFunc(present, func(address string) bool { return slices.Contains(own, address) }) {
		former := slices.DeleteFunc(nodestate.FormerServers(list), func(address string) bool { return slices.Contains(present, address) })
		standdown.Announce(ctx, a.node, former, own[0])
	}
	return standdown.AnnounceEvery
}
