package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// heldPatience is how long a check may fail under a held upgrade. It outlasts the time in which a dead node counts as Ready.
	heldPatience = 90 * time.Second
	// evictionTime is how long the pods of a lost node may take to run elsewhere.
	evictionTime = 10 * time.Minute
)

// yieldToRollback ends the active Operation if a rollback of it is waiting and can be planned. A rollback that cannot is refused,
// and the Operation goes on. This runs before any step begins, so none begins between the plan and the end.
func (o *Operator) yieldToRollback(ctx context.Context, all []*v1alpha1.Operation) error {
	active := operation.Active(all)
	i := slices.IndexFunc(all, func(op *v1alpha1.Operation) bool {
		waits := !op.Spec.DryRun && !op.Spec.Abort && !op.Status.Phase.Ended() && op != active
		return waits && op.Spec.Rollback != nil && op.Spec.Rollback.Operation == active.Name
	})
	if i < 0 {
		return nil
	}
	changed, before := active, active.Status
	if status, err := o.plan(ctx, all[i].Spec.Job); wait.IsPermanent(err) {
		changed, before = all[i], all[i].Status
		changed.Status = status.WithPhase(v1alpha1.Refused, err.Error(), time.Now())
	} else if err != nil {
		return err
	} else {
		active.Status = operation.TakeBack(o.running.mergedStatus(active), all[i].Name, "", time.Now())
	}
	if err := o.writeStatus(ctx, changed, before); err != nil || changed != active {
		return err
	}
	// The step must change nothing more once the rollback is being planned.
	return o.syncAttempt(ctx, ctx, nil)
}

// rollBackIfHarmful starts the rollback of an upgrade that has failed in its first half, or under which a check fails while it is
// held. It changes op's status to say so.
func (o *Operator) rollBackIfHarmful(ctx context.Context, op *v1alpha1.Operation) {
	why, err := o.harmWhileHeld(ctx, op)
	if operation.HasFailedInFirstHalf(op.Status) {
		why = "it failed at " + op.Status.Message
	}
	if why != "" && err == nil {
		var name string
		if name, err = o.Operations.CreateRollback(ctx, op); err == nil {
			op.Status = operation.TakeBack(op.Status, name, why, time.Now())
		}
	}
	if err != nil {
		o.Log.Warn("could not decide on a rollback, or start it", "operation", op.Name, "error", err)
		o.recheck.Reset(recheckSoon)
	}
}

// harmWhileHeld returns a check that passed before an upgrade and has been failing since its first half, or "".
func (o *Operator) harmWhileHeld(ctx context.Context, op *v1alpha1.Operation) (why string, err error) {
	since := o.failingSince
	o.failingSince = time.Time{}
	if !operation.IsBetweenHalves(op.Status) || op.Status.Before == nil {
		return "", nil
	}
	o.recheck.Reset(recheckSoon)
	_, failing, err := o.controlPlaneHealth(ctx)
	i := slices.IndexFunc(op.Status.Before.Passing, func(name string) bool { return failing[name] != "" })
	if err != nil || i < 0 {
		return "", err
	}
	if o.failingSince = since; since.IsZero() {
		o.failingSince = time.Now()
	}
	if time.Since(o.failingSince) < heldPatience {
		return "", nil
	}
	nodes, err := o.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	// A lost node may have run the pods that the check needs.
	if err != nil || slices.ContainsFunc(nodes.Items, isRecentlyLost) {
		o.failingSince = time.Time{}
		return "", err
	}
	return "a check has failed since its first half: " + failing[op.Status.Before.Passing[i]], nil
}

func isRecentlyLost(node corev1.Node) bool {
	return rollout.IsAway(&node) && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && time.Since(c.LastTransitionTime.Time) < evictionTime
	})
}

// workloadChecks returns the checks that a fault of the control plane breaks, and that the loss of one node does not.
func workloadChecks() []checks.Name { return []checks.Name{checks.Service, checks.DNS} }

// controlPlaneHealth returns the workloadChecks that pass on every control-plane node, and with a message those that fail on every
// one. The name of a leader counts as a check that it does all its work.
func (o *Operator) controlPlaneHealth(ctx context.Context) (passing []string, failing map[string]string, err error) {
	list, nodesErr := o.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: names.ControlPlaneLabel})
	leaders, leadersErr := o.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err := errors.Join(nodesErr, kube.IgnoreNotFound(leadersErr)); err != nil {
		return nil, nil, err
	}
	failing = map[string]string{}
	nodes := slices.DeleteFunc(kubeobject.Pointers(list.Items), rollout.IsAway)
	for _, name := range workloadChecks() {
		byState := map[checks.State]checks.Result{}
		for _, node := range nodes {
			result := report.FromAnnotation(node).Checks.Get(name)
			byState[result.State] = result
		}
		if _, passes := byState[checks.OK]; passes && len(byState) == 1 {
			passing = append(passing, string(name))
		} else if result, fails := byState[checks.Failing]; fails && len(byState) == 1 {
			failing[string(name)] = result.String()
		}
	}
	results := report.ParseLeaderResults(leaders)
	for _, component := range slices.Sorted(maps.Keys(results)) {
		if result := results[component]; len(result.Stopped) > 0 {
			failing[component] = fmt.Sprintf("%s has stopped doing some of its work: %s", component, result.Stopped)
		} else if result.Working {
			passing = append(passing, component)
		}
	}
	return passing, failing, nil
}
