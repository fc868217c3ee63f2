package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const defaultDrainTimeout = 10 * time.Minute

// reboot may be begun again by the controller that the reboot itself has restarted.
func (a *attempt) reboot(ctx context.Context, name string) (err error) {
	defer func() {
		// What ends an attempt from outside also sees to its cordon.
		if ctx.Err() == nil {
			err = errors.Join(err, kube.Uncordon(ctx, a.Client, name, drain.Reboot))
		}
	}()
	spec, order := a.op.Spec.Reboot, a.order(v1alpha1.RebootNode)
	order.Spare = !spec.AllowDowntime
	var given v1alpha1.NodeStepSpec
	var object *corev1.Node
	err = a.until(ctx, "the API", stepPatience, func(ctx context.Context) error {
		objects, err := a.nodes(ctx, []string{name})
		object = objects[name]
		if err == nil {
			given, err = a.Operations.Given(ctx, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if object != nil && given.ID != order.ID {
		if err := a.makeWay(ctx, object, *spec); err != nil {
			return err
		}
	}
	if err := a.ask(ctx, order, name); err != nil {
		return err
	}
	return a.awaitServing(ctx, stepPatience, name)
}

func (a *attempt) makeWay(ctx context.Context, object *corev1.Node, spec v1alpha1.Reboot) error {
	if rollout.IsAway(object) {
		return fmt.Errorf("node %s has stopped reporting, and would not hear of its reboot", object.Name)
	}
	if !spec.AllowDowntime && names.IsControlPlane(object.Labels) {
		check := a.order(v1alpha1.Check)
		check.Spare = true
		if err := a.ask(ctx, check, object.Name); err != nil {
			return err
		}
	}
	// The wait for a rollout or a removal to end is no part of the drain's time.
	if err := kube.Cordon(ctx, a.Client, object.Name, drain.Reboot, a.note); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(spec.DrainTimeout.Duration, defaultDrainTimeout))
	defer cancel()
	return kube.Drain(ctx, a.Client, object.Name, spec.Allow, a.note)
}
