package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// performAndCheck carries out a step. If that can affect workloads, it then waits until each check that passed on a node before
// the step passes there again.
func (a *stepAttempt) performAndCheck(ctx context.Context, step v1alpha1.Step) error {
	isLast := a.number == len(a.op.Status.Steps)
	var only []string
	switch step.Action {
	case v1alpha1.Roll, v1alpha1.RollKubelets, v1alpha1.Restart:
	case v1alpha1.RebootNode:
		if !isLast {
			only = nodesOf(step)
		}
	default:
		if !isLast {
			return a.perform(ctx, step)
		}
	}
	passed := map[string][]checks.Name{}
	err := a.until(ctx, "the nodes' checks", stepTimeout, func(ctx context.Context) error {
		nodes, err := a.listNodes(ctx, only)
		for name, node := range nodes {
			passed[name] = report.FromAnnotation(node).Checks.Passed()
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := a.perform(ctx, step); err != nil {
		return err
	}
	return a.waitForChecks(ctx, only, passed)
}

// waitForChecks waits until each node passes those checks. If only names no node, it asks all of them for new results.
// A node that has just rebooted has no others, and an adopted cluster has no way to ask.
func (a *stepAttempt) waitForChecks(ctx context.Context, only []string, passed map[string][]checks.Name) error {
	var request health.Request
	return a.until(ctx, "the nodes' checks to pass again", health.WorkloadsTimeout, func(ctx context.Context) (err error) {
		var id string
		if only == nil && !a.Adopted {
			if id, err = request.ID(ctx, a.Client); err != nil {
				return err
			}
		}
		nodes, err := a.listNodes(ctx, only)
		if err != nil {
			return err
		}
		return health.CheckNodes(slices.Collect(maps.Values(nodes)), id, func(node string) []checks.Name { return passed[node] })
	})
}

// checkNotUndone returns a permanent error if the controller has undone a change of this add-on since a time.
func (a *stepAttempt) checkNotUndone(ctx context.Context, name string, since time.Time) error {
	if name != names.KubeProxy && name != names.CoreDNS {
		return nil
	}
	records, err := a.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.AddonsConfigMap, metav1.GetOptions{})
	if err != nil {
		// Until the agents have updated bootlet's objects, the controller undoes nothing.
		if apierrors.IsForbidden(err) {
			return nil
		}
		return kube.IgnoreNotFound(err)
	}
	if undone := addon.ParseRecord(records, name).Undone; undone != nil && undone.At.After(since) {
		return wait.Permanent(fmt.Errorf("the change of %s has failed, and was undone\n%s", name, undone.Why))
	}
	return nil
}
