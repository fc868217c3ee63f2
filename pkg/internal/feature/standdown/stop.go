package standdown

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// stopEvery is how soon a kubelet that someone starts by hand is stopped again.
const stopEvery = 5 * time.Second

// KeepStopped stops this node's kubelet, control plane and etcd, and keeps them stopped until ctx ends. It deletes nothing.
func KeepStopped(ctx context.Context, h install.Host, record nodestate.StandDown, log *slog.Logger) {
	log.Error(record.Problem() + "; no data is deleted; to join again, " + nodestate.StandDownFix)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	if record.RecoveredServer != "" {
		// Forward the announcement: a cluster that was restored from a backup does not know the nodes that joined after the backup.
		jobs.Go(func() {
			wait.NewTrigger().Loop(ctx, func(ctx context.Context) time.Duration {
				others := otherServers(h.Node, append([]string{record.RecoveredServer}, h.Settings.Addresses...))
				Announce(ctx, h.Node, others, record.RecoveredServer)
				return AnnounceEvery
			})
		})
	}
	wait.NewTrigger().Reconcile(ctx, stopEvery, func(ctx context.Context) error {
		// Each part is tried whatever the others do: a full disk must not keep the old cluster running.
		return errors.Join(h.Node.StandDownFile().Write(record),
			systemd.Disable(ctx, nodestate.KubeletUnit), systemd.Stop(ctx, nodestate.KubeletUnit), h.StopControlPlane(ctx, true))
	}, func(err error) { log.Warn("could not stop this node's control plane", "error", err) })
}

// ReenableKubelet enables the kubelet again on a node that has stopped its control plane for a recovered cluster,
// and removes the record of that. The caller has stopped the agent, and removed etcd's static pod.
func ReenableKubelet(ctx context.Context, node nodestate.Node) error {
	if node.StandDown() == nil {
		return nil
	}
	if err := host.InstallUnits(ctx); err != nil {
		return err
	}
	return node.StandDownFile().Remove()
}

// AnnounceEvery is the interval of announcements. It is shorter than the time from a former node's boot to its ready API server.
const AnnounceEvery = 2 * time.Second

// Announce sends the recovered cluster's server address to each former control-plane node. It ignores nodes that do not respond.
func Announce(ctx context.Context, node nodestate.Node, former []string, recoveredServer string) {
	var calls sync.WaitGroup
	for _, address := range former {
		calls.Go(func() {
			if client, err := peer.ControlPlaneClient([]string{address}, node.Path(nodestate.PKIDir)); err == nil {
				_ = client.AnnounceRecovery(ctx, recoveredServer) // most former nodes are gone for good
			}
		})
	}
	calls.Wait()
}
