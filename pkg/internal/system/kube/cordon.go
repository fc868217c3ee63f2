package kube

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const undoTimeout = 15 * time.Second

// Cordon cordons a node, and annotates it with the holder by. It waits while another holder has a node cordoned.
// If the user has cordoned the node already, Uncordon will leave it cordoned. The annotation outlasts this process.
func Cordon(ctx context.Context, client kubernetes.Interface, name string, by drain.Holder, note func(string)) error {
	return wait.Until(ctx, "node "+name+" to be cordoned", drainPoll, note, func(ctx context.Context) error {
		return markPermanent(tryCordon(ctx, client, name, by))
	})
}

// tryCordon makes one attempt at Cordon. It checks for a blocker again after its own annotation is stored,
// so of two holders that annotate at once, at least one finds the other.
func tryCordon(ctx context.Context, client kubernetes.Interface, name string, by drain.Holder) error {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	blocker, err := findBlocker(ctx, client, node, by)
	if err == nil && blocker == nil && drain.HolderOf(node) != by {
		if node, err = markHolder(ctx, client, node, by); err == nil {
			blocker, err = findBlocker(ctx, client, node, by)
		}
	}
	if err != nil || blocker == nil {
		return err
	}
	// If each holder finds the other, the one whose name sorts first releases its node.
	if drain.HolderOf(node) == by && by < drain.HolderOf(blocker) {
		if err := unmarkHolder(ctx, client, node); err != nil {
			return err
		}
	}
	return errors.New("waiting for " + drain.DescribeBlocker(blocker))
}

// findBlocker returns a node that another holder has cordoned and that by must wait for, or nil.
func findBlocker(ctx context.Context, client kubernetes.Interface, target *corev1.Node, by drain.Holder) (*corev1.Node, error) {
	cordoned, err := cordonedNodes(ctx, client)
	return drain.Blocker(cordoned, target, by), err
}

func cordonedNodes(ctx context.Context, client kubernetes.Interface) ([]*corev1.Node, error) {
	return listNodes(ctx, client, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
}

func listNodes(ctx context.Context, client kubernetes.Interface, options metav1.ListOptions) ([]*corev1.Node, error) {
	list, err := client.CoreV1().Nodes().List(ctx, options)
	if err != nil {
		return nil, err
	}
	return kubeobject.Pointers(list.Items), nil
}

// Uncordon undoes Cordon, and leaves anyone else's cordon. It ignores the end of ctx, which is often why it is called.
func Uncordon(ctx context.Context, client kubernetes.Interface, name string, by drain.Holder) error {
	retry := wait.Options{Interval: drainPoll, Timeout: undoTimeout}
	err := retry.Until(context.WithoutCancel(ctx), "node "+name+" to be uncordoned", func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && drain.AnnotatedHolder(node) == by {
			err = unmarkHolder(ctx, client, node)
		}
		return markPermanent(err)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return hint.Wrap(err).Fix("it may still be cordoned: kubectl uncordon %s", name)
	}
	return nil
}

// DropStaleMark removes the holder's annotation from a node that a user has uncordoned.
// Otherwise the user's next cordon would count as the holder's.
func DropStaleMark(ctx context.Context, client kubernetes.Interface, name string) error {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout)
	defer cancel()
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil || node.Spec.Unschedulable || drain.AnnotatedHolder(node) == "" {
		return err
	}
	return unmarkHolder(ctx, client, node)
}

// UncordonAll undoes Cordon on every node that by has cordoned.
func UncordonAll(ctx context.Context, client kubernetes.Interface, by drain.Holder) error {
	cordoned, err := cordonedNodes(ctx, client)
	for _, node := range cordoned {
		if drain.AnnotatedHolder(node) == by {
			err = errors.Join(err, Uncordon(ctx, client, node.Name, by))
		}
	}
	return err
}

// markHolder cordons a node and annotates it with its holder. The annotation's key records whether the user had cordoned it already.
func markHolder(ctx context.Context, client kubernetes.Interface, node *corev1.Node, by drain.Holder) (*corev1.Node, error) {
	key := names.CordonAnnotation
	if cordonedByUser(node) {
		key = names.DrainAnnotation
	}
	marks := noMarks()
	marks[key] = by
	return patchNode(ctx, client, node, true, marks)
}

// unmarkHolder removes the holder's annotation, and uncordons the node unless the cordon is the user's.
func unmarkHolder(ctx context.Context, client kubernetes.Interface, node *corev1.Node) error {
	_, err := patchNode(ctx, client, node, cordonedByUser(node), noMarks())
	return err
}

func cordonedByUser(node *corev1.Node) bool {
	return node.Spec.Unschedulable && node.Annotations[names.CordonAnnotation] == ""
}

// noMarks returns the patch that deletes both annotations.
func noMarks() map[string]any {
	return map[string]any{names.CordonAnnotation: nil, names.DrainAnnotation: nil}
}

// patchNode sets a node's cordon and annotations. It fails if the node has changed since it was read.
func patchNode(
	ctx context.Context, client kubernetes.Interface, node *corev1.Node, cordoned bool, marks map[string]any,
) (*corev1.Node, error) {
	data, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "annotations": marks},
		"spec":     map[string]any{"unschedulable": cordoned},
	})
	if err != nil {
		return nil, err
	}
	return client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{})
}

// markPermanent marks NotFound and Forbidden errors as permanent.
func markPermanent(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return wait.Permanent(err)
	}
	return err
}
