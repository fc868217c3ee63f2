package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// readinessGate is the desired condition of a pod's readiness gate.
type readinessGate struct {
	// rejected says that the pod has failed its check, which the controller reads.
	rejected bool
	proven   bool
	message  string
}

// SetGate queues the condition of a pod's readiness gate, which is written as soon as the API is reachable.
func (a *apiClient) SetGate(uid string, proven bool, message string) {
	a.queueGate(uid, readinessGate{proven: proven, message: message})
}

func (a *apiClient) queueGate(uid string, want readinessGate) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if old, set := a.gates[uid]; !set || old != want {
		a.gates[uid] = want
		a.gatesDue.Raise()
	}
}

// writeGates patches each pod whose gate differs from the desired one, and forgets the gates of pods that are gone.
func (a *apiClient) writeGates(ctx context.Context) error {
	pods, _ := a.Pods()
	a.mu.Lock()
	wanted := map[*corev1.Pod]readinessGate{}
	for uid, want := range a.gates {
		if i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return string(pod.UID) == uid }); i < 0 {
			delete(a.gates, uid)
		} else if want.differsFrom(pods[i]) {
			wanted[pods[i]] = want
		}
	}
	a.mu.Unlock()
	var errs []error
	for pod, want := range wanted {
		errs = append(errs, a.writeGate(ctx, pod, want))
	}
	return errors.Join(errs...)
}

// differsFrom reports whether the pod has the readiness gate, and its condition has the other status or lacks the rejection.
// A missing condition counts as False, as in Kubernetes.
func (g readinessGate) differsFrom(pod *corev1.Pod) bool {
	gated := slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: names.ProvenGate})
	condition := kubeobject.PodCondition(pod, names.ProvenGate)
	return gated && (g.proven != (condition.Status == corev1.ConditionTrue) || g.rejected && condition.Reason != addon.RejectedReason)
}

// writeGate patches the condition of one pod's readiness gate.
func (a *apiClient) writeGate(ctx context.Context, pod *corev1.Pod, want readinessGate) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	condition := applycorev1.PodCondition().WithType(names.ProvenGate).WithLastTransitionTime(metav1.Now()).
		WithStatus(corev1.ConditionFalse).WithReason("NotProven").WithMessage(cmp.Or(want.message, "It is not proven on this node."))
	if want.proven {
		condition.WithStatus(corev1.ConditionTrue).WithReason("Proven").WithMessage("It is proven on this node.")
	}
	if want.rejected {
		condition.WithReason(addon.RejectedReason).WithMessage(want.message)
	}
	// With the UID, the patch cannot apply to another pod of the same name.
	status := applycorev1.PodStatus().WithConditions(condition)
	patch, err := json.Marshal(applycorev1.Pod(pod.Name, pod.Namespace).WithUID(pod.UID).WithStatus(status))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return kube.IgnoreNotFound(err)
}
