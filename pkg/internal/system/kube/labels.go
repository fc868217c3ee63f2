package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// LabelNode sets labels on a Node, and leaves its others.
func LabelNode(ctx context.Context, client kubernetes.Interface, name string, labels map[string]string) error {
	return patchLabels(ctx, client, name, labels)
}

// UnlabelNode removes one label from a Node.
func UnlabelNode(ctx context.Context, client kubernetes.Interface, name, label string) error {
	return patchLabels(ctx, client, name, map[string]*string{label: nil})
}

func patchLabels[V string | *string](ctx context.Context, client kubernetes.Interface, name string, labels map[string]V) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}})
	if err == nil {
		_, err = client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
