package agent

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAGateIsWrittenWhereItDiffers(t *testing.T) {
	pod := gatedPod()
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.ContainersReady, Status: corev1.ConditionTrue}}
	if (readinessGate{}).differsFrom(pod) {
		t.Error("a missing condition is not taken for False")
	}
	client := fake.NewClientset(pod)
	for _, want := range []readinessGate{{proven: true}, {message: "it exited"}} {
		if !want.differsFrom(pod) {
			t.Fatalf("%+v does not differ from %+v", want, pod.Status.Conditions)
		}
		testutil.NoError(t, connected(client).writeGate(t.Context(), pod, want))
		var err error
		pod, err = client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		testutil.NoError(t, err)
		if want.differsFrom(pod) || len(pod.Status.Conditions) != 2 {
			t.Fatalf("%+v was written as %+v", want, pod.Status.Conditions)
		}
	}
}

func TestAPodWithoutAGateGetsNone(t *testing.T) {
	if (readinessGate{proven: true}).differsFrom(&corev1.Pod{}) {
		t.Error("it would be patched")
	}
}

func TestAGateOfADeletedPodIsNoFailure(t *testing.T) {
	testutil.NoError(t, connected(fake.NewClientset()).writeGate(t.Context(), gatedPod(), readinessGate{proven: true}))
}

func TestOnlyAChangedGateWakesTheWriter(t *testing.T) {
	a := connected(fake.NewClientset())
	for i, c := range []struct{ proven, wakes bool }{{false, true}, {false, false}, {true, true}, {true, false}} {
		a.SetGate("1", c.proven, "")
		woken := len(a.gatesDue) > 0
		if woken {
			<-a.gatesDue
		}
		if woken != c.wakes {
			t.Errorf("call %d: woken is %t", i, woken)
		}
	}
}
