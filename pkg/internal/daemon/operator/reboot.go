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

// reboot drains a node, reboots it, waits until it serves, and uncordons it. It skips the drain if the node
// already has the NodeStep, since the reboot may restart this controller.
func (a *stepAttempt) reboot(ctx context.Context, name string) (err error) {
	defer func() {
		// If the attempt is cancelled, syncAttempt lifts the cordon.
		if ctx.Err() == nil {
			err = errors.Join(err, kube.Uncordon(ctx, a.Client, name, drain.Reboot))
		}
	}()
	spec, rebootStep := a.op.Spec.Reboot, a.stepSpec(v1alpha1.RebootNode)
	rebootStep.KeepQuorum = !spec.AllowDowntime
	var given v1alpha1.NodeStepSpec
	var object *corev1.Node
	err = a.until(ctx, "the API", stepTimeout, func(ctx context.Context) error {
		objects, err := a.listNodes(ctx, []string{name})
		object = objects[name]
		if err == nil {
			given, err = a.Operations.GetNodeStep(ctx, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if object != nil && given.ID != rebootStep.ID {
		if err := a.drainForReboot(ctx, object, *spec); err != nil {
			return err
		}
	}
	if err := a.runOnNodes(ctx, rebootStep, name); err != nil {
		return err
	}
	return a.waitForServing(ctx, stepTimeout, name)
}

// drainForReboot checks that etcd keeps its quorum without the node, then cordons and drains the node.
func (a *stepAttempt) drainForReboot(ctx context.Context, object *corev1.Node, spec v1alpha1.Reboot) error {
	if rollout.IsAway(object) {
		return fmt.Errorf("node %s has stopped reporting, and would not receive the request to reboot", object.Name)
	}
	if !spec.AllowDowntime && names.IsControlPlane(object.Labels) {
		check := a.stepSpec(v1alpha1.Check)
		check.KeepQuorum = true
		if err := a.runOnNodes(ctx, check, object.Name); err != nil {
			return err
		}
	}
	// The wait for a rollout or a removal to end is no part of the drain's time.
	if err := kube.Cordon(ctx, a.Client, object.Name, drain.Reboot, a.setMessage); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(spec.DrainTimeout.Duration, defaultDrainTimeout))
	defer cancel()
	return kube.Drain(ctx, a.Client, object.Name, spec.Allow, a.setMessage)
}
