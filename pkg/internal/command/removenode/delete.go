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
	// recountAnnotation is changed to make the DaemonSet controller count nodes again, which a Node's deletion does not.
	recountAnnotation = "bootlet.io/recount"
	// strictRecountRounds bounds the wait for a DaemonSet that lacks a pod, which may have nothing to do with the removal.
	strictRecountRounds = 20
)

// deleteObjects deletes the Node, its pods and its Lease.
// It repeats that until none comes back, since the DaemonSet controller replaces the pods while its cache has the Node.
func (p *Plan) deleteObjects(ctx context.Context, step *ui.Step) error {
	// Deleting the Node deletes its pods, and one may have been bound to it since the drain.
	if p.node(p.name) != nil {
		if err := kube.CheckDrain(ctx, p.client, p.name, p.allow, step.SetWaitReason); err != nil {
			return err
		}
	}
	round := 0
	return wait.Until(ctx, "the cluster to forget "+p.name, poll, step.SetWaitReason, func(ctx context.Context) error {
		if err := p.deleteNode(ctx); err != nil {
			return err
		}
		round++
		// The counts come first. Once they are right, no pod can follow those that are deleted here.
		return errors.Join(p.recountDaemonSets(ctx, round <= strictRecountRounds), p.deletePods(ctx),
			kube.IgnoreNotFound(p.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Delete(ctx, p.name, metav1.DeleteOptions{})))
	})
}

// deleteNode deletes the Node, and returns nil only if it was already gone. It refuses to delete a Node that has joined since the survey.
func (p *Plan) deleteNode(ctx context.Context) error {
	nodes := p.client.CoreV1().Nodes()
	current, err := nodes.Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreNotFound(err)
	}
	surveyed := p.node(p.name)
	// A kubelet may have slipped past an API server that was slower to apply the policy.
	byKubelet := current.Status.NodeInfo.KubeletVersion != "" && !metav1.HasAnnotation(current.ObjectMeta, names.IdentityAnnotation)
	if (surveyed == nil || surveyed.UID != current.UID) && !byKubelet {
		return wait.Permanent(fmt.Errorf("a new Node named %s has been made meanwhile, and it stays", p.name))
	}
	if err := nodes.Delete(ctx, p.name, *metav1.NewPreconditionDeleteOptions(string(current.UID))); err != nil {
		return kube.IgnoreNotFound(err)
	}
	return stillExistsError("its Node", current.ObjectMeta)
}

// deletePods deletes the node's pods, and returns nil only if there were none.
// They get no grace period, since no kubelet can confirm their end.
func (p *Plan) deletePods(ctx context.Context) error {
	pods, err := kube.PodsOnNode(ctx, p.client, p.name)
	if err != nil || len(pods) == 0 {
		return err
	}
	for _, pod := range pods {
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		if err := kube.IgnoreNotFound(p.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)); err != nil {
			return err
		}
	}
	return stillExistsError("pod "+pods[0].Namespace+"/"+pods[0].Name, pods[0].ObjectMeta)
}

// recountDaemonSets annotates the DaemonSets that may still count the node, and returns nil if there are none.
// With strict, those include any that wants more pods than it has on the remaining nodes.
func (p *Plan) recountDaemonSets(ctx context.Context, strict bool) error {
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
	if strict {
		if pods, err = p.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	var stale []string
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, recountAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	for _, set := range sets.Items {
		if overcounts(set, nodes.Items) || strict && int(set.Status.DesiredNumberScheduled) > countNodesWithPods(set, pods.Items, p.name) {
			stale = append(stale, set.Name)
			if _, err := api.Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{}); kube.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	if len(stale) > 0 {
		return fmt.Errorf("the controller manager still counts it for the DaemonSets %s", strings.Join(stale, ", "))
	}
	return nil
}

// overcounts reports whether a DaemonSet wants more pods than there are nodes for its selector.
// It can miss one that taints or an affinity keep off some nodes.
func overcounts(set appsv1.DaemonSet, nodes []corev1.Node) bool {
	selector, selected := labels.SelectorFromSet(set.Spec.Template.Spec.NodeSelector), 0
	for _, n := range nodes {
		if selector.Matches(labels.Set(n.Labels)) {
			selected++
		}
	}
	return int(set.Status.DesiredNumberScheduled) > selected
}

// countNodesWithPods counts the nodes, other than except, that have a pod of the DaemonSet.
func countNodesWithPods(set appsv1.DaemonSet, pods []corev1.Pod, except string) int {
	served := map[string]bool{}
	for _, pod := range pods {
		if on := pod.Spec.NodeName; on != "" && on != except && metav1.IsControlledBy(&pod, &set) {
			served[on] = true
		}
	}
	return len(served)
}

// stillExistsError says that an object is not gone yet, and names its finalizers.
func stillExistsError(what string, object metav1.ObjectMeta) error {
	if len(object.Finalizers) > 0 {
		return fmt.Errorf("%s is held by the finalizers %s", what, strings.Join(object.Finalizers, ", "))
	}
	return fmt.Errorf("%s is being deleted", what)
}
