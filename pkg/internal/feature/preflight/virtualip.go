package preflight

import (
	"context"
	"net/netip"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// pingTimeout is ample for a host on the same link.
const pingTimeout = 300 * time.Millisecond

// checkVirtualIP fails if a control-plane node cannot hold the virtual address, or if a new cluster's is another host's.
func (in *inspection) checkVirtualIP(ctx context.Context, f *findings) {
	if address, err := netip.ParseAddr(in.cluster.VirtualIP); err == nil && in.role == ControlPlane {
		if err := in.checkAddressToHold(ctx, address, in.ca == nil); err != nil {
			f.fail(hint.Split(err))
		}
	}
}

// CheckVirtualIP returns an error unless this host can hold a virtual address. No host may answer at a new one.
func CheckVirtualIP(ctx context.Context, address netip.Addr, isNew bool) error {
	return newMachine(nodestate.Node{}).checkAddressToHold(ctx, address, isNew)
}

func (m machine) checkAddressToHold(ctx context.Context, address netip.Addr, isNew bool) error {
	if !m.isOnLink(address) {
		return hint.Errorf("the virtual address %s is on no link of this host", address).
			Fix("all control-plane nodes must share the link of virtualIP; across routers, use a load balancer instead")
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if isNew && m.ping(ctx, address) == nil {
		return hint.Errorf("another host answers at the virtual address %s", address).Fix("choose an unused one for virtualIP")
	}
	return nil
}
