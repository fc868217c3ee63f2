package podnet

import (
	"context"
	"errors"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// WatchRoutes calls changed when one of bootlet's routes or a default route is deleted, as by a restart of systemd-networkd.
// It returns when ctx ends, or when the kernel has dropped notifications.
func WatchRoutes(ctx context.Context, changed func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan netlink.RouteUpdate)
	if err := netlink.RouteSubscribe(updates, ctx.Done()); err != nil {
		return err
	}
	for update := range updates {
		isDefault := update.Dst == nil || toPrefix(update.Dst).Bits() == 0
		if update.Type == unix.RTM_DELROUTE && (update.Protocol == routeProtocol || isDefault) {
			changed()
		}
	}
	changed()
	return errors.New("the kernel's notifications have ended")
}

// isInterruptedDump reports whether a list changed while the kernel gave it. The part that was read is still valid.
func isInterruptedDump(err error) bool { return errors.Is(err, netlink.ErrDumpInterrupted) }
