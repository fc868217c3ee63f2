package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/system/opclient"
)

// UnfinishedChange is a change of the cluster's version or settings that has begun and not ended.
type UnfinishedChange struct {
	// From and To are Kubernetes versions. To is empty if only settings change.
	From, To  string
	CanGoBack bool
	// Operation and Phase are those of the active Operation that makes the change. Both are empty if there is none.
	Operation string
	Phase     v1alpha1.Phase
	// ToTakeBack names the Operation that began the change, if a rollback with no name would take back another.
	ToTakeBack string
}

// readUnfinished returns the unfinished change, or nil if there is none or the kubeconfig may not read the cluster's settings.
func (c Collector) readUnfinished(ctx context.Context) *UnfinishedChange {
	secret, err := c.client.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	settings, err := operation.SettingsOf(secret)
	if err != nil || len(settings.Unfinished) == 0 {
		return nil
	}
	client, err := opclient.New(c.config)
	if err != nil {
		return nil
	}
	all, err := client.List(ctx)
	if err != nil {
		return nil
	}
	change := &UnfinishedChange{
		From: settings.Applied.KubernetesVersion, To: settings.UnfinishedVersion(), CanGoBack: settings.CheckWayBack(settings.Applied) == nil,
	}
	if op := operation.Active(all); op != nil && (op.Spec.Upgrade != nil || op.Spec.Rollback != nil) {
		change.Operation, change.Phase = op.Name, op.Status.Phase
	}
	isOther := func(op *v1alpha1.Operation) bool { return op.Spec.Bootlet != nil }
	if name := operation.ToTakeBack(slices.DeleteFunc(slices.Clone(all), isOther)); name != operation.ToTakeBack(all) {
		change.ToTakeBack = name
	}
	return change
}

// isProblem reports whether the cluster is left between two versions, and not by a pause or a hold. The change may be nil.
func (u *UnfinishedChange) isProblem() bool {
	return u != nil && u.To != "" && (u.Operation == "" || u.Phase == v1alpha1.Failed)
}

// warnings warns of a change that is not going on, and is no problem. The change may be nil.
func (u *UnfinishedChange) warnings() []Warning {
	if u == nil || u.isProblem() || u.Operation != "" && u.Phase != v1alpha1.Paused && u.Phase != v1alpha1.Failed {
		return nil
	}
	return []Warning{u.describe()}
}

// describe says what the state is, and gives the way forward and the way back.
func (u *UnfinishedChange) describe() Warning {
	w := Warning{Code: "unfinished-change", Problem: "a change of the cluster's settings is unfinished"}
	forward, back := "'bootlet upgrade --config FILE'", strings.TrimSpace("'bootlet operation rollback "+u.ToTakeBack)+"'"
	if u.To != "" {
		w.Problem, forward = fmt.Sprintf("the cluster is between Kubernetes %s and %s", u.From, u.To), "'bootlet upgrade "+u.To+"'"
	}
	w.Detail = fmt.Sprintf("Operation %s is %s", u.Operation, u.Phase)
	switch u.Phase {
	case v1alpha1.Paused:
		forward = "'bootlet operation resume'"
	case v1alpha1.Failed:
		forward = "'bootlet operation retry'"
	default:
		w.Detail = "its Operation was aborted"
	}
	if !u.CanGoBack {
		back = "'bootlet recover --backup' of the backup from before it, which loses the writes since"
	}
	w.Fix = "finish with " + forward + ", or go back with " + back
	return w
}
