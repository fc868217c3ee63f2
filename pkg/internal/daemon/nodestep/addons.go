package nodestep

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// applyAddons brings the add-ons to the next settings. A control-plane node does it, since the controller may not create roles.
func (e *Executor) applyAddons(ctx context.Context) error {
	next, err := e.nextSettings(ctx)
	if err != nil {
		return err
	}
	admin, err := kube.AdminConfig(e.Node, kube.ViaProxy)
	if err != nil {
		return err
	}
	return ownobjects.UpdateAddons(ctx, admin, next)
}
