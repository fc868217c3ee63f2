package peer

import (
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOnlyTheControlPlaneAnnouncesARecovery(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	peer := c.controlPlaneClient(n)
	if c.client().AnnounceRecovery(t.Context(), "192.0.2.1") == nil || peer.AnnounceRecovery(t.Context(), "example.com") == nil {
		t.Error("a worker's announcement, or one of a name, is accepted")
	}
	testutil.NoError(t, peer.AnnounceRecovery(t.Context(), "2001:db8::1"))
	if got := <-n.announced; got != "2001:db8::1" {
		t.Errorf("the node received %s", got)
	}
}

func (c *cluster) controlPlaneClient(n controlPlane) Client {
	own := c.issue(pki.Client(pki.KubeletAPIClientName), time.Now())
	write(c.t, n.pkiDir, pki.KubeletAPIClient+".crt", own.Cert)
	write(c.t, n.pkiDir, pki.KubeletAPIClient+".key", own.Key)
	peer, err := ControlPlaneClient(c.addresses, n.pkiDir)
	testutil.NoError(c.t, err)
	peer.port, peer.connectTimeout = c.port, time.Minute
	return peer
}
