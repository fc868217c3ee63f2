// Package drain moves a node's pods away, within their disruption budgets.
package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/kube"
)

const (
	poll = 500 * time.Millisecond
	// podsNamed bounds the pods that an error lists.
	podsNamed = 10
)

// Node cordons a node and evicts its pods. If that fails or ctx ends, it undoes its own cordon. note may be nil.
func Node(ctx context.Context, client kubernetes.Interface, name, by string, note func(string)) error {
	err := Cordon(ctx, client, name, by, note)
	if err == nil {
		err = Evict(ctx, client, name, note)
	}
	if err != nil {
		return errors.Join(err, Uncordon(ctx, client, name, by))
	}
	return nil
}

// Evict evicts a cordoned node's pods and, while the node is Ready to end them, waits until they are gone.
func Evict(ctx context.Context, client kubernetes.Interface, name string, note func(string)) error {
	// Only the pods of the first look count: one that tolerates the cordon may be replaced here for ever.
	var leaving map[types.UID]bool
	return await.Until(ctx, "node "+name+" to drain", poll, note, func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return finalIfHopeless(err)
		}
		pods, err := Pods(ctx, client, name)
		if err != nil {
			return finalIfHopeless(err)
		}
		if leaving == nil {
			leaving = map[types.UID]bool{}
			for _, pod := range pods {
				leaving[pod.UID] = Evicts(pod)
			}
		}
		ready, _ := kube.NodeReady(node)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !leaving[pod.UID] })
		return evictAll(ctx, client, pods, ready == corev1.ConditionTrue)
	})
}

// Pods lists the pods that are bound to a node.
func Pods(ctx context.Context, client kubernetes.Interface, name string) ([]corev1.Pod, error) {
	list, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Evicts reports whether a drain evicts the pod. DaemonSet and mirror pods would only come straight back.
func Evicts(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return !metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey) && (owner == nil || owner.Kind != "DaemonSet")
}

// evictAll asks once for each pod, and returns what holds the drain up, refusals first.
func evictAll(ctx context.Context, client kubernetes.Interface, pods []corev1.Pod, waitForEnd bool) error {
	var refused, ending []string
	for _, pod := range pods {
		var err error
		if pod.DeletionTimestamp == nil {
			// The API server lets a finished or pending pod go whatever its budget says.
			err = client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
				ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
				DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
			})
		}
		which := "pod " + pod.Namespace + "/" + pod.Name
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			refused = append(refused, which+" cannot be evicted: "+reason(err))
		case waitForEnd && len(pod.Finalizers) > 0:
			ending = append(ending, which+" has not ended; its finalizers: "+strings.Join(pod.Finalizers, ", "))
		case waitForEnd:
			ending = append(ending, which+" has not ended")
		}
	}
	lines := slices.Concat(refused, ending)
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - podsNamed; more > 0 {
		lines = append(lines[:podsNamed], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// reason prefers a refusal's cause to its message, since only that names the budget.
func reason(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return cause.Message
	}
	return err.Error()
}
