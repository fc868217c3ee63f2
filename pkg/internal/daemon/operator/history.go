package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// keptOperations bounds the finished Operations that commands leave. Dry runs are counted apart, so they push out no real one.
const keptOperations = 20

// cleanUp deletes the expired Operations, and moves the Cluster file out of any other that holds one.
func (o *Operator) cleanUp(ctx context.Context, all []*v1alpha1.Operation) (err error) {
	expired := expiredAmong(all)
	for _, op := range all {
		var failure error
		if slices.Contains(expired, op) {
			failure = kube.IgnoreNotFound(o.Operations.Delete(ctx, op.Name))
		} else if !o.Adopted {
			failure = o.Operations.MoveConfigToSecret(ctx, op)
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("clean up Operation %s: %w", op.Name, failure))
		}
	}
	return err
}

// expiredAmong returns the finished Operations beyond the newest keptOperations. all is sorted oldest first. An Operation whose name
// was not generated never expires: a GitOps tool would create it again, and so repeat a reboot or a rotation.
func expiredAmong(all []*v1alpha1.Operation) (expired []*v1alpha1.Operation) {
	kept := map[bool]int{}
	for _, op := range slices.Backward(all) {
		if !op.Status.Phase.Ended() || op.GenerateName == "" {
			continue
		}
		kept[op.Spec.DryRun]++
		if kept[op.Spec.DryRun] > keptOperations {
			expired = append(expired, op)
		}
	}
	return expired
}
