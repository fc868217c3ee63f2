package operator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// performAndCheck carries out a step. If that can affect workloads, it then waits until each check that passed before the step
// passes again.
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
	required, err := a.requiredChecks(ctx, step, only)
	if err != nil {
		return err
	}
	if err := a.perform(ctx, step); err != nil {
		return err
	}
	return a.waitForChecks(ctx, only, required)
}

// requiredChecks returns the checks that passed on those nodes before the step. It keeps them in the status, since a controller
// that resumes the step would find only what the step has left working.
func (a *stepAttempt) requiredChecks(ctx context.Context, step v1alpha1.Step, only []string) (required []checks.Name, err error) {
	stored := step.RequiredChecks
	if len(stored) == 0 {
		err = a.until(ctx, "the nodes' checks", stepTimeout, func(ctx context.Context) error {
			nodes, err := a.listNodes(ctx, only)
			stored = passedEverywhere(nodes)
			return err
		})
		a.update(func() { a.step.RequiredChecks = stored })
	}
	for _, name := range stored {
		// A rollback may be needed because a node is lost, and the other checks would notice that only now.
		if a.op.Spec.Rollback == nil || slices.Contains(workloadChecks(), checks.Name(name)) {
			required = append(required, checks.Name(name))
		}
	}
	return required, err
}

// passedEverywhere returns the names of the checks that pass on each node that reports them.
func passedEverywhere(nodes map[string]*corev1.Node) []string {
	passed, others := sets.New[string](), sets.New[string]()
	for _, node := range nodes {
		for _, result := range report.FromAnnotation(node).Checks {
			if result.State == checks.OK {
				passed.Insert(string(result.Name))
			} else {
				others.Insert(string(result.Name))
			}
		}
	}
	return sets.List(passed.Difference(others))
}

// waitForChecks waits until each node passes those checks. If only names no node, it asks all of them for new results.
// A node that has just rebooted has no others, and an adopted cluster has no way to ask.
func (a *stepAttempt) waitForChecks(ctx context.Context, only []string, required []checks.Name) error {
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
		return health.CheckNodes(slices.Collect(maps.Values(nodes)), id, required)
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
