package removenode

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func (w *world) editNode(name string, edit func(*corev1.Node)) {
	node := testutil.Must(w.CoreV1().Nodes().Get(w.t.Context(), name, metav1.GetOptions{}))
	edit(node)
	testutil.Must(w.CoreV1().Nodes().Update(w.t.Context(), node, metav1.UpdateOptions{}))
}

func (w *world) hasPod(name string) bool {
	_, err := w.CoreV1().Pods(names.Namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	return err == nil
}

func TestARemovalDeletesOnlyWhatItIsAllowedTo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		cache := webPod("w")
		cache.Name, cache.Spec.Volumes = "cache", []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		w.add(newPod("bare", "w"), cache)
		_, err := w.survey("w")
		w.expectUntouched("w", err, "pod kube-system/cache on w has emptyDir data\npod kube-system/bare on w has no controller")

		w.allow.DeleteBarePods, w.allow.DeleteEmptyDirData = true, true
		var text strings.Builder
		plan := testutil.Must(w.survey("w"))
		const want = "evicts 3 pods\n    deletes the emptyDir data of kube-system/cache\n    nothing will replace kube-system/bare\n"
		if err := plan.WriteText(&text); err != nil || !strings.Contains(text.String(), want) {
			t.Error(text.String(), err)
		}
		w.expectGone("w", w.run(plan, false))
	})
}

func TestNotEvenForceDeletesABarePodThatCameAfterTheSurvey(t *testing.T) {
	for _, afterDrain := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			plan := testutil.Must(w.survey("w"))
			if afterDrain {
				w.PrependReactor("create", "validatingadmissionpolicies", func(clienttesting.Action) (bool, runtime.Object, error) {
					w.add(newPod("bare", "w"))
					return false, nil, nil
				})
			} else {
				w.add(newPod("bare", "w"))
			}
			if err := w.run(plan, true); err == nil || !strings.Contains(err.Error(), "--delete-bare-pods") || !w.hasPod("bare") {
				t.Errorf("after the drain %t: %v", afterDrain, err)
			}
		})
	}
}

func TestOnlyADeadNodeIsRemovedWhileAnotherIsOut(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.editNode("c", func(n *corev1.Node) {
			n.Spec.Unschedulable, n.Annotations = true, map[string]string{names.CordonAnnotation: "reboot"}
		})
		w.expectUntouched("w", w.run(testutil.Must(w.survey("w")), true), "waiting for the reboot of c")
		w.editNode("w", func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
		w.expectGone("w", w.run(testutil.Must(w.survey("w")), false))
	})
}

func TestARefusalCountsHoweverTheAPIWordsIt(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.noImpersonation = apierrors.NewForbidden(corev1.Resource("users"), "system:node:w", errors.New("not as that user"))
		_, err := w.survey("w")
		w.expectUntouched("w", err, useAdmin)
		w.noImpersonation = nil
		w.expectGone("w", w.run(testutil.Must(w.survey("w")), false))
	})
}
