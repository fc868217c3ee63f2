package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	restartAnnotation = "bootlet.io/restarted-by"
	// maxRestarts is how often a new pod may restart before its step fails. The old pod still serves meanwhile.
	maxRestarts = 2
)

// editObject applies change to an object's JSON, and reports whether the object exists. A missing add-on is no
// error, since users may have replaced it with their own.
func (a *stepAttempt) editObject(ctx context.Context, object v1alpha1.Object, change func([]byte) ([]byte, error)) (found bool, err error) {
	err = a.until(ctx, object.Kind+" "+object.Name, stepTimeout, func(ctx context.Context) error {
		live, err := a.Operations.ReadObject(ctx, object)
		found = err == nil
		if apierrors.IsNotFound(err) {
			if object.Name == names.Kubelet || slices.Contains(names.ControlPlane(), object.Name) {
				return wait.Permanent(hint.Errorf("DaemonSet %s is missing", object.Name).Fix("run 'bootlet recover' on a control-plane node"))
			}
			return nil
		} else if err != nil {
			return err
		}
		if live, err = change(live); err != nil {
			return wait.Permanent(err)
		}
		return a.Operations.WriteObject(ctx, object, live)
	})
	return found, err
}

// restart replaces a workload's pods by changing an annotation of its template, and waits for the new ones.
func (a *stepAttempt) restart(ctx context.Context, step v1alpha1.Step) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:"%s-%d"}}}}}`, restartAnnotation, a.op.UID, a.number)
	found, err := a.editObject(ctx, *step.Object, func(live []byte) ([]byte, error) { return jsonpatch.MergePatch(live, patch) })
	if err != nil || !found {
		return err
	}
	return a.waitForRollout(ctx, *step.Object, step.Attempt > 0)
}

// waitForRollout waits until every node that is not away has only the new pod, and that pod is Ready.
func (a *stepAttempt) waitForRollout(ctx context.Context, object v1alpha1.Object, isRetry bool) error {
	if object.Kind == "ConfigMap" {
		return nil
	}
	w := workloadRollout{stepAttempt: a, object: object, isRetry: isRetry, began: time.Now(), restarts: map[types.UID]int32{}}
	nodes := max(1, len(a.op.Status.Steps[0].Nodes))
	return a.until(ctx, object.Name+" to roll out", stepTimeout*time.Duration(nodes), func(ctx context.Context) error {
		// An add-on whose change was undone looks rolled out. The record of that is written first, and so is read last.
		pending := w.checkRolledOut(ctx)
		return cmp.Or(w.checkNotUndone(ctx, object.Name, w.began), pending)
	})
}

// workloadRollout is the state of a wait for one DaemonSet or Deployment.
type workloadRollout struct {
	*stepAttempt
	object v1alpha1.Object
	// isRetry says that pods which failed in an earlier attempt are yet to be replaced.
	isRetry bool
	began   time.Time
	// restarts holds each pod's restart count when it was first seen. Earlier restarts may come from a power cut, and do not count.
	restarts map[types.UID]int32
}

// checkRolledOut returns nil once the workload has rolled out, and otherwise what it waits for.
func (w *workloadRollout) checkRolledOut(ctx context.Context) error {
	if w.object.Kind == "Deployment" {
		d, err := w.Client.AppsV1().Deployments(w.object.Namespace).Get(ctx, w.object.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return kubeobject.CheckDeploymentRolledOut(d)
	}
	set, err := w.Client.AppsV1().DaemonSets(w.object.Namespace).Get(ctx, w.object.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	done, message := status.RolledOut(*set)
	if set.Status.ObservedGeneration < set.Generation {
		return errors.New(message)
	}
	// No node's kernel may be able to run this one.
	if set.Name == names.NetworkPolicy && set.Status.DesiredNumberScheduled == 0 {
		return nil
	}
	nodes, nodesErr := w.listNodes(ctx, nil)
	selector := metav1.FormatLabelSelector(set.Spec.Selector)
	pods, podsErr := w.Client.CoreV1().Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err := errors.Join(nodesErr, podsErr); err != nil {
		return err
	}
	if done {
		return w.checkSettled(nodes)
	}
	return w.advancePods(ctx, set, pods.Items, nodes, errors.New(message))
}

// checkSettled returns an error unless every control-plane node reports a control-plane component as settled.
// The API may still show a pod as Ready that a power cut has ended.
func (w *workloadRollout) checkSettled(nodes map[string]*corev1.Node) error {
	for name, object := range nodes {
		c := report.FromAnnotation(object).Checkpoint(w.object.Name)
		if names.IsControlPlane(object.Labels) && slices.Contains(names.ControlPlane(), w.object.Name) && !c.Settled && !w.leavesOut(object) {
			return fmt.Errorf("it has not settled on node %s: %s", name, cmp.Or(c.Problem, "it is changing pods"))
		}
	}
	return nil
}

// leavesOut reports whether the rollout goes on without a node. Only a rollback does so for a control-plane node: what that node
// runs when it returns has served beside the old version before.
func (w *workloadRollout) leavesOut(node *corev1.Node) bool {
	return rollout.IsAway(node) && (!names.IsControlPlane(node.Labels) || w.op.Spec.Rollback != nil)
}

// advancePods fails if a new pod cannot start. If nodes that are left out block the DaemonSet's rollout, it deletes
// the old pods of the other nodes itself, one at a time. It returns pending while pods remain.
func (w *workloadRollout) advancePods(ctx context.Context, set *appsv1.DaemonSet,
	pods []corev1.Pod, nodes map[string]*corev1.Node, pending error,
) error {
	away, updated := 0, 0
	var old []corev1.Pod
	for _, pod := range pods {
		switch host := nodes[pod.Spec.NodeName]; {
		case host != nil && w.leavesOut(host):
			away++
		case pod.DeletionTimestamp != nil:
		case !kubeobject.HasCurrentTemplate(&pod, set):
			old = append(old, pod)
		case kubeobject.PodReady(&pod):
			updated++
		default:
			if err := w.checkUnreadyPod(ctx, &pod); err != nil {
				return err
			}
		}
	}
	w.isRetry = false
	switch {
	case away == 0 || away+updated+len(old) < max(len(pods), int(set.Status.DesiredNumberScheduled)):
		return pending
	case len(old) == 0:
		return w.checkSettled(nodes)
	}
	// A control-plane pod's checkpoint serves until the new pod does.
	if err := w.checkSettled(nodes); err != nil {
		return err
	}
	return cmp.Or(w.Client.CoreV1().Pods(set.Namespace).Delete(ctx, old[0].Name, metav1.DeleteOptions{}), pending)
}

// checkUnreadyPod returns a wait.Permanent error if a new pod keeps crashing or its image cannot be pulled. In a
// retry, it deletes a pod that has failed.
func (w *workloadRollout) checkUnreadyPod(ctx context.Context, pod *corev1.Pod) error {
	var restarts int32
	for _, c := range pod.Status.ContainerStatuses {
		restarts += c.RestartCount
	}
	if _, seen := w.restarts[pod.UID]; !seen {
		w.restarts[pod.UID] = restarts
	}
	why := rollout.PodFailure(pod)
	unpullable := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.State.Waiting != nil && (c.State.Waiting.Reason == "ImagePullBackOff" || c.State.Waiting.Reason == "InvalidImageName")
	})
	switch {
	case w.isRetry && (why != "" || restarts > 0):
		return w.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	case rollout.LastingPodFailure(pod, time.Now()) != "" && (unpullable || restarts-w.restarts[pod.UID] >= maxRestarts):
		lines := strings.Split(why, "\n")
		logTail := strings.Join(lines[max(0, len(lines)-3):], "\n")
		return wait.Permanent(fmt.Errorf("pod %s on node %s cannot start\n%s", pod.Name, pod.Spec.NodeName, logTail))
	}
	return nil
}
