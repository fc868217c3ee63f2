package nodestep

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// applyAddons brings the add-ons to the next settings. A control-plane node does it, since the controller may not create roles.
func (e *Executor) applyAddons(ctx context.Context, switched []string) error {
	next, err := e.nextSettings(ctx)
	if err != nil {
		return err
	}
	admin, err := kube.AdminConfig(e.Node, kube.ViaProxy)
	if err != nil {
		return err
	}
	for _, name := range switched {
		if err := ownobjects.SwitchAddon(ctx, admin, next, name, preflight.KubeletFacts(ctx, e.Node, next).NoUpstream); err != nil {
			return err
		}
	}
	return ownobjects.UpdateAddons(ctx, admin, next)
}
