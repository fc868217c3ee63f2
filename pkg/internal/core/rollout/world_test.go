package rollout

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// badConfig, like a kubelet whose checksum begins with "bad", fails every trial.
const badConfig = `{"maxPods":1}`

// world is a cluster whose nodes and controller act in a random order, and communicate only through API objects.
type world struct {
	random *rand.Rand
	// surge is the number of nodes that maxSurge stands for.
	maxSurge   intstr.IntOrString
	surge      int
	template   nodestate.Revision
	configMaps map[string]map[string]string
	nodes      []*worldNode
	// tried lists the nodes on which a bad revision has had the seat.
	tried map[string]bool
	clock int64
}

type worldNode struct {
	name               string
	dead, controlPlane bool
	pod                *corev1.Pod
	// runs is its pod's binary.
	runs, checkpoint  nodestate.Revision
	record            NodeState
	failure, failedIn string
	// trial is the change that has the seat.
	trial string
}

func newWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		random: random, surge: 1 + random.IntN(3),
		template: nodestate.Revision{Version: "1.33.0", SHA256: "first", Config: []byte("{}")}, tried: map[string]bool{},
		configMaps: map[string]map[string]string{
			names.RolloutConfigMap: {DrainKey: []string{drain.Auto, drain.Always, drain.Never}[random.IntN(3)]},
		},
	}
	w.maxSurge = intstr.FromInt(w.surge)
	for i := range 2 + random.IntN(5) {
		n := &worldNode{name: fmt.Sprint("n", i), controlPlane: random.IntN(3) == 0, checkpoint: w.template}
		w.deliver(n)
		w.nodes = append(w.nodes, n)
	}
	return w
}

// deliver holds to no surge, as Kubernetes does not once a node's old pod is gone.
func (w *world) deliver(n *worldNode) {
	if n.pod == nil || n.runs.SHA256 != w.template.SHA256 {
		w.clock++
		n.pod = podOf(names.Kubelet, w.template.SHA256, w.clock, func(p *corev1.Pod) { p.Spec.NodeName = n.name })
		n.runs, n.trial = w.template, ""
	}
}

func annotation(key string, value any) map[string]string {
	data, _ := json.Marshal(value)
	return map[string]string{key: string(data)}
}

func (w *world) plan() []Step {
	objects := Objects{ServerVersion: "v1.34.3", DaemonSets: []*appsv1.DaemonSet{{
		ObjectMeta: metav1.ObjectMeta{Name: names.Kubelet},
		Spec: appsv1.DaemonSetSpec{UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
			RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: &w.maxSurge},
		}},
		Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: int32(len(w.nodes))},
	}}}
	for name, data := range w.configMaps {
		objects.ConfigMaps = append(objects.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	for _, n := range w.nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Annotations: annotation(names.RolloutAnnotation, n.record.Progress)}}
		if n.controlPlane {
			node.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
		}
		if !n.dead {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		objects.Nodes, objects.Pods = append(objects.Nodes, node), append(objects.Pods, n.pod)
	}
	return Plan(Observe(objects))
}

// control writes the plan's permits, and ends some drains.
func (w *world) control() []Step {
	steps := w.plan()
	for i := range steps {
		step := &steps[i]
		if step.State == StateDraining && w.random.IntN(2) == 0 {
			step.Next.Stage = Permitted
		}
		step.Pod.Annotations = annotation(names.PermitAnnotation, step.Next)
	}
	return steps
}

// act lets a node report on its permit, and begin or end a trial.
func (w *world) act(n *worldNode) {
	permit := PermitOf(n.pod)
	if n.dead || permit.Change == "" {
		return
	}
	wanted := n.runs
	wanted.Config, _ = EffectiveConfig([]byte("{}"), permit.Config)
	var try bool
	n.record, try = n.record.Update(NodeObservation{
		Permit: permit, PodUID: n.pod.Name, Wanted: &wanted, Checkpoint: n.checkpoint, Failure: n.failure, FailedIn: n.failedIn,
	}, time.Unix(w.clock, 0))
	bad := strings.HasPrefix(wanted.SHA256, "bad") || string(wanted.Config) == badConfig
	switch {
	case !try:
		n.trial = ""
	case n.trial != permit.Change:
		n.trial, n.record.TriedIn = permit.Change, n.pod.Name
		if bad {
			w.tried[n.name] = true
		}
	case bad:
		n.trial, n.failure, n.failedIn = "", "it exited", n.record.Trial
	default:
		n.trial, n.checkpoint, n.failure, n.failedIn = "", wanted, "", ""
	}
}
