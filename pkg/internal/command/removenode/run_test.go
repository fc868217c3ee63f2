package removenode

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func (w *world) expectGone(name string, err error) {
	w.t.Helper()
	ctx := w.t.Context()
	_, nodeErr := w.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	_, leaseErr := w.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	pods := testutil.Must(kube.PodsOnNode(ctx, w, name))
	counted := testutil.Must(w.AppsV1().DaemonSets(names.Namespace).Get(ctx, names.Kubelet, metav1.GetOptions{})).Status.DesiredNumberScheduled
	if err != nil || nodeErr == nil || leaseErr == nil || len(pods) > 0 || counted > 3 || !slices.Contains(w.blockedNames(), name) ||
		slices.ContainsFunc(w.members, func(m etcd.Member) bool { return m.Name == name }) {
		w.t.Errorf("%v\nNode: %v\nLease: %v\n%d pods, %d counted, blocked %v, members %v",
			err, nodeErr, leaseErr, len(pods), counted, w.blockedNames(), w.members)
	}
}

func (w *world) expectUntouched(name string, err error, want string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		w.t.Errorf("got %v, want %q", err, want)
	}
	node := testutil.Must(w.CoreV1().Nodes().Get(w.t.Context(), name, metav1.GetOptions{}))
	if node.Spec.Unschedulable || len(w.members) != 3 || len(w.blockedNames()) > 0 {
		w.t.Errorf("%s is cordoned, blocked or out of etcd", name)
	}
}

func TestARemovalOutlastsASlowCluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.unhealthy, w.lag = 3, 3
		w.PrependReactor("delete", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			if w.lag >= 0 {
				t.Error("the Node is deleted before the policy is in force")
			}
			return false, nil, nil
		})
		recounts := 0
		w.onRecount = func() {
			recounts++
			if recounts == 2*strictRecountRounds {
				w.add(kubeletPod("b"))
				w.count(3)
			}
		}
		w.expectGone("b", w.run(testutil.Must(w.survey("b")), false))
		if len(testutil.Must(kube.PodsOnNode(t.Context(), w, "c"))) != 2 {
			t.Error("another node's pods were deleted")
		}
	})
}

func TestASurveyOnlyReads(t *testing.T) {
	w := newWorld(t)
	var text strings.Builder
	if err := testutil.Must(w.survey("b")).WriteText(&text); err != nil || !strings.Contains(text.String(), "drain b, which evicts 1 pod\n"+
		"  remove its etcd member 2, which leaves 2 of 3\n") {
		t.Error(text.String(), err)
	}
	for _, action := range w.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			t.Error(action)
		}
	}
}

func TestEtcdIsOnlyReachedAsRootInTheSameCluster(t *testing.T) {
	w := newWorld(t)
	w.local = fake.NewSimpleClientset(systemNamespace("theirs"))
	_, err := w.survey("b")
	w.expectUntouched("b", err, "another cluster")
	w.notRoot = true
	_, err = w.survey("b")
	w.expectUntouched("b", err, "not root")
}

func TestOnlyForceGoesPastABudget(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.blocked = true
		w.expectUntouched("w", w.run(testutil.Must(w.survey("w")), false), "--force")
		w.expectGone("w", w.run(testutil.Must(w.survey("w")), true))
	})
}

func TestForceStopsAtAQuorumThatWeakenedDuringTheDrain(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		plan := testutil.Must(w.survey("b"))
		w.down["c"] = true
		w.expectUntouched("b", w.run(plan, true), "(down: c)")
	})
}

func TestARunThatFailsAtAnyWriteCanBeRepeated(t *testing.T) {
	for _, write := range []string{
		"patch nodes", "create pods", "create validatingadmissionpolicies", "create validatingadmissionpolicybindings",
		"delete nodes", "delete pods", "patch daemonsets",
	} {
		t.Run(write, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				verb, resource, _ := strings.Cut(write, " ")
				failing := true
				w.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) { return failing, nil, errors.New("away") })
				if w.run(testutil.Must(w.survey("b")), false) == nil {
					t.Fatal("it did not fail")
				}
				failing = false
				w.expectGone("b", w.run(testutil.Must(w.survey("b")), false))
				if _, err := w.survey("b"); err == nil {
					t.Error("it is still known")
				}
			})
		})
	}
}

func TestALeftoverMemberGoesAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.members = append(w.members, newMember(9, "", "192.0.2.9"))
		if err := w.run(testutil.Must(w.survey("192.0.2.9")), false); err != nil || len(w.members) != 3 || len(w.blockedNames()) > 0 {
			t.Error(err, w.members, w.blockedNames())
		}
	})
}

func TestTheListSurvivesAConflictAndADaemonSetThatLacksPods(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.add(testutil.Must(policyFor([]string{"123", "no"})), daemonSet("starved", 2))
		conflicts := 0
		w.PrependReactor("update", "validatingadmissionpolicies", func(clienttesting.Action) (bool, runtime.Object, error) {
			conflicts++
			return conflicts == 1, nil, apierrors.NewConflict(corev1.Resource("policies"), policyName, errors.New("changed"))
		})
		w.expectGone("w", w.run(testutil.Must(w.survey("w")), false))
		if !slices.Equal(w.blockedNames(), []string{"123", "no", "w"}) {
			t.Error(w.blockedNames())
		}
	})
}

func TestANodeThatComesBackStaysOnlyIfItJoined(t *testing.T) {
	for _, joined := range []bool{false, true} {
		inWorld(t, func(t *testing.T, w *world) {
			back := newNode("w", "192.0.2.4", false)
			back.UID, back.Status.NodeInfo.KubeletVersion = "second", "v1.34.0"
			if joined {
				back.Annotations = map[string]string{names.IdentityAnnotation: "key"}
			}
			w.onRecount = func() { w.add(back); w.count(3) }
			err := w.run(testutil.Must(w.survey("w")), false)
			if !joined {
				w.expectGone("w", err)
			} else if _, gone := w.CoreV1().Nodes().Get(t.Context(), "w", metav1.GetOptions{}); err == nil || gone != nil {
				t.Error(err, gone)
			}
		})
	}
}
