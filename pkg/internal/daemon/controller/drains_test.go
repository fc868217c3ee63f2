package controller

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// drainCluster has the nodes w-1 and w-2. A change that needs a drain has reached w-1, as if by kubectl.
type drainCluster struct {
	*rolloutController
	t   *testing.T
	ctx context.Context
	api *fake.Clientset
	// budget refuses every eviction.
	budget bool
}

func withDrainCluster(t *testing.T, test func(*testing.T, *drainCluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := &drainCluster{t: t, ctx: ctx, api: fake.NewSimpleClientset()}
		c.rolloutController = &rolloutController{
			controller: &controller{Options: Options{Log: slog.New(slog.DiscardHandler)}, client: c.api},
			due:        wait.NewTrigger(), running: &running, written: map[types.UID]string{}, drains: map[string]*nodeDrain{},
		}
		c.api.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
			if c.budget {
				return true, nil, apierrors.NewTooManyRequests("a budget forbids it", 0)
			}
			name := action.(clienttesting.CreateAction).GetObject().(metav1.Object).GetName()
			return true, nil, c.api.Tracker().Delete(action.GetResource(), action.GetNamespace(), name)
		})
		for _, name := range []string{"w-1", "w-2"} {
			ready := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			c.check(c.api.Tracker().Add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Conditions: ready}}))
		}
		c.addPod(names.Kubelet, "DaemonSet")
		c.configure(nil)
		c.work()
		answer, err := json.Marshal(rollout.Progress{Change: c.step().Permit.Change, Version: "1.34.3", NeedsDrain: true})
		c.check(err)
		c.editNode("w-1", func(n *corev1.Node) { n.Annotations = map[string]string{names.RolloutAnnotation: string(answer)} })
		test(t, c)
	})
}

func (c *drainCluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *drainCluster) addPod(name, ownerKind string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: name, UID: types.UID(name)}}
	pod.Spec = corev1.PodSpec{NodeName: "w-1", Containers: []corev1.Container{{Name: name}}}
	if ownerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
	c.check(c.api.Tracker().Add(pod))
}

func (c *drainCluster) hasPod(name string) bool {
	_, err := c.api.CoreV1().Pods(names.Namespace).Get(c.ctx, name, metav1.GetOptions{})
	return err == nil
}

func (c *drainCluster) editNode(name string, edit func(*corev1.Node)) {
	node, err := c.api.CoreV1().Nodes().Get(c.ctx, name, metav1.GetOptions{})
	c.check(err)
	edit(node)
	_, err = c.api.CoreV1().Nodes().Update(c.ctx, node, metav1.UpdateOptions{})
	c.check(err)
}

func (c *drainCluster) cordon(name, by string) {
	c.editNode(name, func(n *corev1.Node) {
		n.Spec.Unschedulable = by != ""
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, names.CordonAnnotation, by)
	})
}

func (c *drainCluster) cordoned() bool { return c.nodes.Get("w-1").Spec.Unschedulable }

func cacheOf[T kube.Object](objects ...T) kube.Cache[T] {
	m := kube.Cache[T]{Store: cache.NewStore(cache.MetaNamespaceKeyFunc)}
	for _, object := range objects {
		_ = m.Store.Add(object) // each has a name
	}
	return m
}

func (c *drainCluster) configure(data map[string]string) {
	c.sets = cacheOf[*appsv1.DaemonSet]()
	c.configMaps = cacheOf(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: names.RolloutConfigMap}, Data: data})
}

// work lets the controller run for some seconds, on caches that are trimmed as its watches trim them.
func (c *drainCluster) work() {
	for range 6 {
		nodes, err := c.api.CoreV1().Nodes().List(c.ctx, metav1.ListOptions{})
		c.check(err)
		pod, err := c.api.CoreV1().Pods(names.Namespace).Get(c.ctx, names.Kubelet, metav1.GetOptions{})
		c.check(err)
		c.nodes, c.pods = cacheOf(trimNode(&nodes.Items[0]), trimNode(&nodes.Items[1])), cacheOf(trimPod(pod))
		c.version, c.versionAt = "v1.34.3", time.Now()
		c.check(c.sync(c.ctx))
		time.Sleep(time.Second)
		synctest.Wait()
	}
}

func (c *drainCluster) step() rollout.Step {
	return rollout.Plan(rollout.Observe(c.cachedObjects()))[0]
}

func (c *drainCluster) expect(state rollout.State, why string) {
	c.t.Helper()
	c.work()
	if step := c.step(); step.State != state || !strings.Contains(step.Why, why) {
		c.t.Fatalf("w-1 is %s (%s), want %s (%s)", step.State, step.Why, state, why)
	}
}

func TestARolloutRefusesABarePodBeforeItCordons(t *testing.T) {
	withDrainCluster(t, func(t *testing.T, c *drainCluster) {
		c.addPod("bare", "")
		c.addPod("web", "ReplicaSet")
		c.expect(rollout.StateFailed, "pod kube-system/bare on w-1 has no controller")
		if slices.ContainsFunc(c.api.Actions(), func(a clienttesting.Action) bool { return a.Matches("patch", "nodes") }) || !c.hasPod("web") {
			t.Error("it has cordoned the node, or evicted a pod")
		}
		c.configure(map[string]string{"deleteEmptyDirData": "true"})
		c.expect(rollout.StateFailed, "deleteBarePods")
		c.configure(map[string]string{"deleteBarePods": "true"})
		c.expect(rollout.StateTrying, "")
		if c.hasPod("bare") || !c.cordoned() {
			t.Error("the node is not drained")
		}
	})
}

func TestARolloutsDrainWaitsForPodsThatComeLater(t *testing.T) {
	withDrainCluster(t, func(t *testing.T, c *drainCluster) {
		c.budget = true
		c.addPod("web", "ReplicaSet")
		c.work()
		c.addPod("bare", "")
		c.addPod("late", "ReplicaSet")
		c.budget = false
		c.expect(rollout.StateDraining, "pod kube-system/bare on w-1 has no controller")
		c.check(c.api.CoreV1().Pods(names.Namespace).Delete(c.ctx, "bare", metav1.DeleteOptions{}))
		c.expect(rollout.StateTrying, "")
		if c.hasPod("late") {
			t.Error("a pod is left")
		}
	})
}

func TestARolloutWaitsWhileARebootOrARemovalHasANodeOut(t *testing.T) {
	for _, out := range []struct{ node, by string }{{"w-1", "reboot"}, {"w-2", "reboot"}, {"w-2", "node-remove"}} {
		withDrainCluster(t, func(t *testing.T, c *drainCluster) {
			c.addPod("web", "ReplicaSet")
			c.cordon(out.node, out.by)
			c.expect(rollout.StateWaiting, " of "+out.node)
			c.cordon(out.node, "")
			c.expect(rollout.StateTrying, "")
			if c.hasPod("web") || !c.cordoned() {
				t.Errorf("after %v, the node is not drained", out)
			}
		})
	}
}

func TestADrainFlagEndsWithItsRollout(t *testing.T) {
	withDrainCluster(t, func(t *testing.T, c *drainCluster) {
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: names.RolloutConfigMap, Namespace: names.Namespace,
			Annotations: map[string]string{names.DrainOverridesAnnotation: `{"DaemonSet/kubelet@abc":{"deleteBarePods":true}}`},
		}}
		c.check(c.api.Tracker().Add(settings))
		c.configMaps = cacheOf(settings)
		isKeptAfter := func(wait time.Duration) bool {
			c.work()
			time.Sleep(wait)
			c.work()
			live, err := c.api.CoreV1().ConfigMaps(names.Namespace).Get(c.ctx, settings.Name, metav1.GetOptions{})
			c.check(err)
			return len(rollout.ParseSettings(live).Overrides) == 1
		}
		if !isKeptAfter(time.Hour) {
			t.Fatal("it has ended while a node has yet to change")
		}
		done, err := json.Marshal(rollout.Progress{Change: c.step().Permit.Change, Version: "1.34.3", Done: true})
		c.check(err)
		c.editNode("w-1", func(n *corev1.Node) { n.Annotations[names.RolloutAnnotation] = string(done) })
		if !isKeptAfter(overrideTTL/2) || isKeptAfter(overrideTTL/2) {
			t.Errorf("it does not end %s after the rollout", overrideTTL)
		}
	})
}

func TestAUsersCordonIsNotTakenForAnEarlierRemovals(t *testing.T) {
	withDrainCluster(t, func(t *testing.T, c *drainCluster) {
		c.cordon("w-2", string(drain.Removal))
		for _, cordoned := range []bool{false, true} {
			c.editNode("w-2", func(n *corev1.Node) { n.Spec.Unschedulable = cordoned })
			c.work()
		}
		if holder := drain.HolderOf(c.nodes.Get("w-2")); holder != "" {
			t.Errorf("w-2 counts as held by %s", holder)
		}
	})
}
