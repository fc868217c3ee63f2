package peer

import (
	"bytes"
	"errors"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOnlyTheControlPlaneGetsTheNextKeys(t *testing.T) {
	c := newCluster(t)
	n := c.addNode()
	n.prove(t)
	peer := c.controlPlaneClient(n)
	accept := func(NextKeys) error { return nil }
	refused := func(what string, client Client, rotation string, check func(NextKeys) error) {
		t.Helper()
		if next, err := client.NextKeys(t.Context(), rotation, check); err == nil || next.Authorities != nil {
			t.Errorf("%s got the keys", what)
		}
	}
	refused("a node outside a rotation", peer, "a b/c", accept)

	testutil.NoError(t, NextKeysFile(n.pkiDir).Write(NextKeys{Rotation: "a b/c", Authorities: map[string]pki.Pair{"ca": c.ca.Pair}}))
	if next, err := peer.NextKeys(t.Context(), "a b/c", accept); err != nil || !bytes.Equal(next.Authorities["ca"].Key, c.ca.Key) {
		t.Errorf("a control-plane node got no keys: %v", err)
	}
	refused("a worker", c.client(), "a b/c", accept)
	refused("another rotation", peer, "other", accept)
	refused("a caller whose check fails", peer, "a b/c", func(NextKeys) error { return errors.New("not mine") })
	if _, err := peer.ProvenKubelet(t.Context()); err == nil {
		t.Error("the API server's certificate passes for a node's")
	}
}
