package apiproxy

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// ownEtcdIsDown reports whether this node should run an etcd member, and nothing listens on that member's ports.
func ownEtcdIsDown(ctx context.Context, node nodestate.Node) bool {
	if !fsutil.Exists(node.Path(nodestate.EtcdManifest)) {
		return false
	}
	// The port of the metrics is first, since etcd logs a connection to the other that ends with no handshake.
	for _, address := range []string{"127.0.0.1:2381", "127.0.0.1:2379"} {
		conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return false
		}
	}
	return true
}
