package kube

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// slowClient lets other clients act between a look at the Nodes and the write that follows it.
type slowClient struct {
	kubernetes.Interface
	delay func()
}

type slowCore struct {
	typedcorev1.CoreV1Interface
	delay func()
}

type slowNodes struct {
	typedcorev1.NodeInterface
	delay func()
}

func (c slowClient) CoreV1() typedcorev1.CoreV1Interface {
	return slowCore{c.Interface.CoreV1(), c.delay}
}
func (c slowCore) Nodes() typedcorev1.NodeInterface {
	return slowNodes{c.CoreV1Interface.Nodes(), c.delay}
}

func (n slowNodes) Patch(
	ctx context.Context, name string, kind types.PatchType, data []byte, o metav1.PatchOptions, _ ...string,
) (*corev1.Node, error) {
	n.delay()
	defer n.delay()
	return n.NodeInterface.Patch(ctx, name, kind, data, o)
}

func TestOneHolderHasNodesOutAtATimeAndEachGetsItsTurn(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			c := newCluster(t)
			var out sync.Mutex
			var running sync.WaitGroup
			for i, by := range []drain.Holder{drain.Rollout, drain.Reboot, drain.Removal} {
				node, random := worker(corev1.ConditionTrue), rand.New(rand.NewPCG(seed, uint64(i)))
				node.Name, node.Spec.Unschedulable = string(by), random.IntN(3) == 0
				c.add(node)
				client := slowClient{c, func() { time.Sleep(time.Duration(random.IntN(3)) * drainPoll) }}
				running.Go(func() {
					if err := Cordon(ctx, client, node.Name, by, nil); err != nil || !out.TryLock() {
						t.Errorf("seed %d: %s is not alone: %v", seed, by, err)
						return
					}
					time.Sleep(time.Minute)
					out.Unlock()
					err := Uncordon(ctx, client, node.Name, by)
					after, _ := c.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
					if err != nil || after.Spec.Unschedulable != node.Spec.Unschedulable || drain.AnnotatedHolder(after) != "" {
						t.Errorf("seed %d: %s leaves %v: %v", seed, by, after, err)
					}
				})
			}
			running.Wait()
		})
	}
}

func TestBlocker(t *testing.T) {
	node := func(name string, ready corev1.ConditionStatus, cordoned bool, by drain.Holder) *corev1.Node {
		n := worker(ready)
		n.Name, n.Spec.Unschedulable, n.Annotations = name, cordoned, map[string]string{names.CordonAnnotation: string(by)}
		return n
	}
	const up, down = corev1.ConditionTrue, corev1.ConditionUnknown
	free := node("w", up, false, "")
	for name, c := range map[string]struct {
		target, other *corev1.Node
		by            drain.Holder
		blocked       bool
	}{
		"another holder":                   {free, node("x", up, true, drain.Rollout), drain.Reboot, true},
		"a node that is rebooting":         {free, node("x", down, true, drain.Reboot), drain.Rollout, true},
		"the same holder, as with a surge": {free, node("x", up, true, drain.Rollout), drain.Rollout, false},
		"the user's cordon":                {free, node("x", up, true, ""), drain.Reboot, false},
		"a mark with no cordon":            {free, node("x", up, false, drain.Removal), drain.Reboot, false},
		"the removal of a dead node":       {free, node("x", down, true, drain.Removal), drain.Reboot, false},
		"the removal of this dead node":    {node("w", down, true, drain.Removal), free, drain.Reboot, true},
		"a dead node is removed at once":   {node("w", down, true, drain.Reboot), node("x", up, true, drain.Rollout), drain.Removal, false},
	} {
		if blocker := drain.Blocker([]*corev1.Node{c.target, c.other}, c.target, c.by); (blocker != nil) != c.blocked {
			t.Errorf("%s: the blocker is %v", name, blocker)
		}
	}
}
