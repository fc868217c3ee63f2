package removenode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// nudgeAnnotation makes the DaemonSet controller count again, which a Node's deletion does not.
	nudgeAnnotation = "bootlet.io/recount"
	// doubtfulRounds bounds the wait for a DaemonSet that may lack a pod for reasons of its own.
	doubtfulRounds = 20
)

// sweep repeats its deletions until nothing comes back: the DaemonSet controller
// replaces the node's pods for as long as its cache has the Node.
func (p *Plan) sweep(ctx context.Context, step *ui.Step) error {
	// Deleting the Node deletes its pods, and one may have been bound to it since the drain.
	if p.node(p.name) != nil {
		if err := kube.CheckDrain(ctx, p.client, p.name, p.allow, step.Note); err != nil {
			return err
		}
	}
	round := 0
	return wait.Until(ctx, "the cluster to forget "+p.name, poll, step.Note, func(ctx context.Context) error {
		if err := p.deleteNode(ctx); err != nil {
			return err
		}
		round++
		// The counts come first. Once they are right, no pod can follow those that are deleted here.
		return errors.Join(p.recount(ctx, round <= doubtfulRounds), p.deletePods(ctx),
			kube.UnlessGone(p.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, p.name, metav1.DeleteOptions{})))
	})
}

// deleteNode is nil once there is no Node.
func (p *Plan) deleteNode(ctx context.Context) error {
	nodes := p.client.CoreV1().Nodes()
	current, err := nodes.Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return kube.UnlessGone(err)
	}
	surveyed := p.node(p.name)
	// A kubelet may have slipped past an API server that was slower to apply the policy.
	byKubelet := current.Status.NodeInfo.KubeletVersion != "" && !metav1.HasAnnotation(current.ObjectMeta, names.IdentityAnnotation)
	if (surveyed == nil || surveyed.UID != current.UID) && !byKubelet {
		return wait.Permanent(fmt.Errorf("a new Node named %s has been made meanwhile, and it stays", p.name))
	}
	if err := nodes.Delete(ctx, p.name, *metav1.NewPreconditionDeleteOptions(string(current.UID))); err != nil {
		return kube.UnlessGone(err)
	}
	return lingering("its Node", current.ObjectMeta)
}

// deletePods is nil once there are none. It does not wait for a kubelet that can no longer confirm their end.
func (p *Plan) deletePods(ctx context.Context) error {
	pods, err := kube.PodsOnNode(ctx, p.client, p.name)
	if err != nil || len(pods) == 0 {
		return err
	}
	for _, pod := range pods {
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		if err := kube.UnlessGone(p.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)); err != nil {
			return err
		}
	}
	return lingering("pod "+pods[0].Namespace+"/"+pods[0].Name, pods[0].ObjectMeta)
}

// recount nudges the DaemonSets that may still count the node, and is nil once there are none.
// With doubt, those include any that wants more pods than the remaining nodes have.
func (p *Plan) recount(ctx context.Context, doubt bool) error {
	api := p.client.AppsV1().DaemonSets(names.Namespace)
	sets, err := api.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	nodes, err := p.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	pods := &corev1.PodList{}
	if doubt {
		if pods, err = p.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	var stale []string
	nudge := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, nudgeAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	for _, set := range sets.Items {
		if overcounts(set, nodes.Items) || doubt && int(set.Status.DesiredNumberScheduled) > nodesServed(set, pods.Items, p.name) {
			stale = append(stale, set.Name)
			if _, err := api.Patch(ctx, set.Name, types.MergePatchType, nudge, metav1.PatchOptions{}); kube.UnlessGone(err) != nil {
				return err
			}
		}
	}
	if len(stale) > 0 {
		return fmt.Errorf("the controller manager still counts it for the DaemonSets %s", strings.Join(stale, ", "))
	}
	return nil
}

// overcounts is sure when true. It misses a DaemonSet that taints or an affinity keep off some nodes.
func overcounts(set appsv1.DaemonSet, nodes []corev1.Node) bool {
	selector, selected := labels.SelectorFromSet(set.Spec.Template.Spec.NodeSelector), 0
	for _, n := range nodes {
		if selector.Matches(labels.Set(n.Labels)) {
			selected++
		}
	}
	return int(set.Status.DesiredNumberScheduled) > selected
}

func nodesServed(set appsv1.DaemonSet, pods []corev1.Pod, except string) int {
	served := map[string]bool{}
	for _, pod := range pods {
		if on := pod.Spec.NodeName; on != "" && on != except && metav1.IsControlledBy(&pod, &set) {
			served[on] = true
		}
	}
	return len(served)
}

func lingering(what string, object metav1.ObjectMeta) error {
	if len(object.Finalizers) > 0 {
		return fmt.Errorf("%s is held by the finalizers %s", what, strings.Join(object.Finalizers, ", "))
	}
	return fmt.Errorf("%s is being deleted", what)
}
