package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/names"
)

const undoTimeout = 15 * time.Second

// Cordon keeps new pods off the node. A cordon that is there already stays its maker's; a new one is marked with by, also for a later run.
func Cordon(ctx context.Context, client kubernetes.Interface, name, by string, note func(string)) error {
	return await.Until(ctx, "node "+name+" to be cordoned", poll, note, func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && !node.Spec.Unschedulable {
			err = setCordon(ctx, client, node, true, by)
		}
		return finalIfHopeless(err)
	})
}

// Uncordon undoes Cordon, and leaves anyone else's cordon. It outlasts ctx, whose end is often why it is called.
func Uncordon(ctx context.Context, client kubernetes.Interface, name, by string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	err := await.Until(ctx, "node "+name+" to be uncordoned", poll, nil, func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil && node.Annotations[names.CordonAnnotation] == by {
			err = setCordon(ctx, client, node, false, nil)
		}
		return finalIfHopeless(err)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%w\nit may still be cordoned: kubectl uncordon %s", err, name)
	}
	return nil
}

// setCordon fails if the node has changed since it was read.
func setCordon(ctx context.Context, client kubernetes.Interface, node *corev1.Node, cordoned bool, mark any) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "annotations": map[string]any{names.CordonAnnotation: mark}},
		"spec":     map[string]any{"unschedulable": cordoned},
	})
	if err == nil {
		_, err = client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func finalIfHopeless(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return await.Final(err)
	}
	return err
}
