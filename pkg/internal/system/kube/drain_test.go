package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// cluster has the node w. An eviction only begins a pod's end, and a budget guards the pod "guarded".
type cluster struct {
	*fake.Clientset
	t       *testing.T
	evicted []string
}

func pod(name string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}, Spec: corev1.PodSpec{NodeName: "w"}}
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "StatefulSet", UID: types.UID("owner of " + name), Controller: new(true)}}
	return p
}

func worker(ready corev1.ConditionStatus) *corev1.Node {
	conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w"}, Status: corev1.NodeStatus{Conditions: conditions}}
}

func newCluster(t *testing.T, objects ...runtime.Object) *cluster {
	c := &cluster{Clientset: fake.NewSimpleClientset(objects...), t: t}
	c.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		eviction := action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction)
		if eviction.Name == "guarded" {
			err := apierrors.NewTooManyRequests("Cannot evict pod", 0)
			err.ErrStatus.Details.Causes = []metav1.StatusCause{
				{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget till needs 1 healthy pods"},
			}
			return true, nil, err
		}
		c.evicted = append(c.evicted, string(*eviction.DeleteOptions.Preconditions.UID))
		ending := pod(eviction.Name)
		ending.UID, ending.DeletionTimestamp = *eviction.DeleteOptions.Preconditions.UID, new(metav1.Now())
		c.replace("pods", ending, "shop")
		return true, nil, nil
	})
	return c
}

func (c *cluster) add(object runtime.Object) {
	if err := c.Tracker().Add(object); err != nil {
		c.t.Error(err)
	}
}

func (c *cluster) replace(resource string, object runtime.Object, namespace string) {
	if err := c.Tracker().Update(corev1.SchemeGroupVersion.WithResource(resource), object, namespace); err != nil {
		c.t.Error(err)
	}
}

func (c *cluster) drain(note func(string)) error {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	err := Cordon(ctx, c, "w", "test", note)
	if err == nil {
		err = Drain(ctx, c, "w", drain.Allow{}, note)
	}
	if err != nil {
		return errors.Join(err, Uncordon(ctx, c, "w", "test"))
	}
	return nil
}

func (c *cluster) expect(cordoned, marked bool) {
	c.t.Helper()
	node, err := c.CoreV1().Nodes().Get(c.t.Context(), "w", metav1.GetOptions{})
	if err != nil || node.Spec.Unschedulable != cordoned || metav1.HasAnnotation(node.ObjectMeta, names.CordonAnnotation) != marked {
		c.t.Errorf("want cordoned %t and marked %t, got %v, %v", cordoned, marked, node, err)
	}
}

func TestADrainEvictsALatePodButDoesNotChaseOneThatKeepsComingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		daemon, mirror := pod("daemon"), pod("mirror")
		daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: ""}
		c := newCluster(t, worker(corev1.ConditionTrue), daemon, mirror, pod("db-0"))
		waits := 0
		err := c.drain(func(string) {
			waits++
			if waits%3 == 0 {
				namesake := pod("db-0")
				namesake.UID = types.UID(fmt.Sprint("successor-", waits/3))
				c.replace("pods", namesake, "shop")
			}
		})
		if err != nil || waits != 6 || !slices.Equal(c.evicted, []string{"db-0", "successor-1"}) {
			t.Errorf("waited %d times and evicted %v: %v", waits, c.evicted, err)
		}
		c.expect(true, true)
	})
}

func TestAnUncordonEndsADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, worker(corev1.ConditionTrue), pod("guarded"))
		err := c.drain(func(string) { c.replace("nodes", worker(corev1.ConditionTrue), "") })
		if err == nil || !strings.Contains(err.Error(), "someone has uncordoned node w") {
			t.Error(err)
		}
	})
}

func TestANodeThatDiesIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, dead := newCluster(t, worker(corev1.ConditionTrue), pod("web")), worker(corev1.ConditionUnknown)
		dead.Spec.Unschedulable = true
		if err := c.drain(func(string) { c.replace("nodes", dead, "") }); err != nil {
			t.Error(err)
		}
	})
}

func TestABlockedDrainNamesTheBudgetAndUndoesOnlyItsOwnCordon(t *testing.T) {
	for _, earlier := range []string{"nobody", "a killed run", "an administrator"} {
		t.Run(earlier, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				node := worker(corev1.ConditionTrue)
				node.Spec.Unschedulable = earlier == "an administrator"
				c := newCluster(t, node, pod("guarded"), pod("web"))
				if earlier == "a killed run" {
					if err := Cordon(t.Context(), c, "w", "test", nil); err != nil {
						t.Fatal(err)
					}
				}
				const want = "pod shop/guarded cannot be evicted: The disruption budget till needs 1 healthy pods\npod shop/web has not ended"
				if err := c.drain(nil); err == nil || !strings.HasSuffix(err.Error(), want) {
					t.Error(err)
				}
				c.expect(earlier == "an administrator", false)
			})
		})
	}
}

func TestAFailedListIsNotAnEmptyNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, away := newCluster(t, worker(corev1.ConditionTrue)), errors.New("the API is away")
		c.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, away })
		if err := c.drain(nil); !errors.Is(err, away) {
			t.Error(err)
		}
		c.expect(false, false)
	})
}

func TestAnUnknownNodeFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := newCluster(t).drain(func(note string) { t.Error("it waits:", note) }); !apierrors.IsNotFound(err) {
			t.Error(err)
		}
	})
}
