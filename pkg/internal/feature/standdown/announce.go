package standdown

import (
	"context"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
)

// AnnounceEvery is less than a former node takes from its boot to a ready API server.
const AnnounceEvery = 2 * time.Second

// Announce tells each former control-plane node that answers where the recovered cluster runs.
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
