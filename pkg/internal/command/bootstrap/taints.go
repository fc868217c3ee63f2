package bootstrap

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// addTaints gives the Node the taints that a second run has added or changed. A kubelet sets them only when it makes the Node.
func addTaints(ctx context.Context, admin kubernetes.Interface, name string, wanted []corev1.Taint) error {
	own, err := admin.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	taints, changed := withTaints(own.Spec.Taints, wanted)
	if !changed {
		return nil
	}
	own.Spec.Taints = taints
	_, err = admin.CoreV1().Nodes().Update(ctx, own, metav1.UpdateOptions{})
	return err
}

func withTaints(present, wanted []corev1.Taint) (taints []corev1.Taint, changed bool) {
	taints = slices.Clone(present)
	for _, taint := range wanted {
		switch i := slices.IndexFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }); {
		case i < 0:
			taints, changed = append(taints, taint), true
		case taints[i].Value != taint.Value:
			taints[i], changed = taint, true
		}
	}
	return taints, changed
}
