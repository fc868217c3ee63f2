package health

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// failedChecksAnnotation, on an API server's pod, lists the checks for which it has been rejected. The pod is checked again at each
// restart, and must not pass because the serving server fails too for a moment, as after a reboot.
const failedChecksAnnotation = "bootlet.io/failed-checks"

// newestAPIServerPod returns the DaemonSet's newest pod on a node, which is the one being checked. It returns nil if there is none.
func newestAPIServerPod(ctx context.Context, client kubernetes.Interface, node string) (newest *corev1.Pod, _ error) {
	own := metav1.ListOptions{LabelSelector: names.AppLabel + "=" + names.APIServer, FieldSelector: kube.BoundTo(node)}
	pods, err := client.CoreV1().Pods(names.Namespace).List(ctx, own)
	if err != nil {
		return nil, failed("listing the API server's pods", err)
	}
	for _, pod := range pods.Items {
		_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if !isMirror && pod.DeletionTimestamp == nil && (newest == nil || newest.CreationTimestamp.Before(&pod.CreationTimestamp)) {
			newest = &pod
		}
	}
	return newest, nil
}

// failedChecksOf returns the checks in a pod's failedChecksAnnotation. The pod may be nil.
func failedChecksOf(pod *corev1.Pod) (failed []checks.Name) {
	if pod == nil || pod.Annotations[failedChecksAnnotation] == "" {
		return nil
	}
	for name := range strings.SplitSeq(pod.Annotations[failedChecksAnnotation], ",") {
		failed = append(failed, checks.Name(name))
	}
	return failed
}

// setFailedChecks writes a pod's failedChecksAnnotation. The pod may be nil.
func setFailedChecks(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, failed []checks.Name) error {
	if pod == nil {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, failedChecksAnnotation, checks.Join(failed))
	_, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
