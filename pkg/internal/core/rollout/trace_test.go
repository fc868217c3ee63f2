package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// TestTraces replays testdata/traces against Observe and Plan for the controller, and the state that each node keeps.
func TestTraces(t *testing.T) {
	testutil.RunTraces(t, func(trace *testutil.Trace) {
		c := &traceCluster{Trace: trace, now: time.Unix(1e9, 0), surge: intstr.FromInt(1), configMaps: map[string]map[string]string{}}
		c.onCluster()
		c.onPods()
		c.onTrials()
		c.onDrains()
	})
}

const (
	traceVersion  = `(\d+\.\d+\.\d+)`
	traceNodeList = `([a-z]+-\d+(?:, [a-z]+-\d+)*)`
)

// traceCluster plays the API, the controller and the agents.
type traceCluster struct {
	*testutil.Trace
	now           time.Time
	serverVersion string
	surge         intstr.IntOrString
	configMaps    map[string]map[string]string
	nodes         []*traceNode
	pods          int
}

type traceNode struct {
	*corev1.Node
	// pod is the node's newest kubelet pod, which asks for version.
	pod     *corev1.Pod
	version string
	record  NodeState
	// seen.Wanted is nil until the node has checked the change that its pod carries.
	observed NodeObservation
}

// on handles an event, and then lets the controller and the nodes react.
func (c *traceCluster) on(pattern string, handler func(args []string)) {
	c.On(pattern, func(args []string) {
		handler(args)
		c.reconcile()
	})
}

// onNodes is on for an event whose first group lists nodes. The handler gets each node, and the other groups.
func (c *traceCluster) onNodes(pattern string, handler func(n *traceNode, args []string)) {
	c.on(pattern, func(args []string) {
		for name := range strings.SplitSeq(args[0], ", ") {
			i := slices.IndexFunc(c.nodes, func(n *traceNode) bool { return n.Name == name })
			c.Require(i >= 0, "there is no node %s", name)
			handler(c.nodes[i], args[1:])
		}
	})
}

func (c *traceCluster) onCluster() {
	c.OnTime(func(d time.Duration) {
		c.now = c.now.Add(d)
		c.reconcile()
	})
	c.on(`the API server runs `+traceVersion, func(args []string) { c.serverVersion = "v" + args[0] })
	c.on(`the (control-plane|worker) nodes? `+traceNodeList+` runs? kubelet `+traceVersion, func(args []string) {
		for name := range strings.SplitSeq(args[1], ", ") {
			c.addNode(name, args[0] == "control-plane", args[2])
		}
	})
	c.on(`maxSurge is set to (\d+)`, func(args []string) { c.surge = intstr.Parse(args[0]) })
	c.on(`the setting (paused|drain|purged|retry) is set to (\S+)`, func(args []string) { c.set(names.RolloutConfigMap, args[0], args[1]) })
	c.on(`ConfigMap (\S+) is set to "(.*)"`, func(args []string) {
		c.Require(IsLayer(args[0]), "it holds no kubelet config")
		c.set(args[0], ConfigKey, args[1])
	})
	c.onNodes(traceNodeList+` stops reporting`, func(n *traceNode, _ []string) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	c.onNodes(traceNodeList+` reports again`, func(n *traceNode, _ []string) { n.Status.Conditions[0].Status = corev1.ConditionTrue })
}

func (c *traceCluster) onPods() {
	c.onNodes(traceNodeList+` gets? a new pod with kubelet `+traceVersion, func(n *traceNode, args []string) { c.createPod(n, args[0]) })
	c.onNodes(traceNodeList+` gets a new pod from kubectl rollout restart`, func(n *traceNode, _ []string) {
		c.createPod(n, n.version)
		n.pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] += "-restarted"
	})
	c.onNodes(traceNodeList+` cannot pull the image`, func(n *traceNode, _ []string) {
		waiting := &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image"}
		n.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: waiting}}}
	})
	c.onNodes(traceNodeList+` checks? the change`, func(n *traceNode, _ []string) { c.check(n) })
}

func (c *traceCluster) onTrials() {
	c.onNodes(traceNodeList+` pass(?:es)? the trial`, func(n *traceNode, _ []string) {
		c.Require(c.answer(n), "%s has no permit", n.Name)
		n.observed.Checkpoint, n.observed.Failure, n.observed.FailedIn = *n.observed.Wanted, "", ""
	})
	c.onNodes(traceNodeList+` fails the trial`, func(n *traceNode, _ []string) {
		c.Require(c.answer(n), "%s has no permit", n.Name)
		n.observed.Failure, n.observed.FailedIn = "the kubelet exited", n.record.Trial
	})
	c.onNodes(`the proven kubelet of `+traceNodeList+` exits`, func(n *traceNode, _ []string) {
		c.Require(n.record.Progress.Done, "%s has not proven its kubelet", n.Name)
		n.observed.Failure = "the kubelet exited"
	})
}

func (c *traceCluster) onDrains() {
	c.onNodes(`the drain of `+traceNodeList+` (ends|times out)`, func(n *traceNode, args []string) {
		permit := PermitOf(n.pod)
		c.Require(permit.Stage == Draining, "%s is not being drained", n.Name)
		if args[0] == "ends" {
			permit.Stage = Permitted
		} else {
			permit.Stage, permit.Blocked = Proposed, "the drain timed out"
		}
		annotateJSON(&n.pod.ObjectMeta, names.PermitAnnotation, permit)
	})
	c.onNodes(traceNodeList+` is cordoned for a reboot`, func(n *traceNode, _ []string) {
		n.Spec.Unschedulable, n.Annotations[names.CordonAnnotation] = true, string(drain.Reboot)
	})
	c.onNodes(traceNodeList+` are cordoned by their administrator`, func(n *traceNode, _ []string) { n.Spec.Unschedulable = true })
	c.onNodes(traceNodeList+` is uncordoned`, func(n *traceNode, _ []string) {
		n.Spec.Unschedulable = false
		delete(n.Annotations, names.CordonAnnotation)
	})
}

func (c *traceCluster) set(configMap, key, value string) {
	if c.configMaps[configMap] == nil {
		c.configMaps[configMap] = map[string]string{}
	}
	c.configMaps[configMap][key] = value
}

// addNode adds a node that has proven the kubelet which its pod asks for.
func (c *traceCluster) addNode(name string, controlPlane bool, version string) {
	n := &traceNode{Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	if controlPlane {
		n.Labels = map[string]string{"node-role.kubernetes.io/control-plane": ""}
	}
	c.nodes = append(c.nodes, n)
	c.createPod(n, version)
	c.plan()
	c.check(n)
	n.observed.Checkpoint = *n.observed.Wanted
	c.answer(n)
}

func (c *traceCluster) createPod(n *traceNode, version string) {
	c.pods++
	n.pod, n.version = &corev1.Pod{Spec: corev1.PodSpec{NodeName: n.Name}}, version
	n.pod.ObjectMeta = metav1.ObjectMeta{
		Name: fmt.Sprint("kubelet-", c.pods), CreationTimestamp: metav1.NewTime(c.now),
		Labels:          map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: version},
		OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: names.Kubelet, Controller: new(true)}},
	}
	n.Status.NodeInfo.KubeletVersion = "v" + cmp.Or(n.observed.Checkpoint.Version, version)
	n.observed = NodeObservation{PodUID: n.pod.Name, Checkpoint: n.observed.Checkpoint, Probation: 10 * time.Minute}
}

// check has the node work out the revision that its pod and its ConfigMaps ask for.
func (c *traceCluster) check(n *traceNode) {
	c.Require(!IsAway(n.Node), "%s is not reporting", n.Name)
	n.observed.Permit = PermitOf(n.pod)
	config := testutil.Must(EffectiveConfig([]byte("{}"), n.observed.Permit.Config))
	n.observed.Wanted = &nodestate.Revision{Version: n.version, SHA256: n.version, Config: config}
	n.observed.Failure, n.observed.FailedIn = "", ""
}

// answer has a node report on the change that it has checked, and returns whether it is on trial.
func (c *traceCluster) answer(n *traceNode) (onTrial bool) {
	permit := PermitOf(n.pod)
	if IsAway(n.Node) || permit.Change != n.observed.Permit.Change {
		return false
	}
	n.observed.Permit = permit
	n.record, onTrial = n.record.Update(n.observed, c.now)
	if onTrial {
		n.record.TriedIn = n.observed.PodUID
	}
	annotateJSON(&n.ObjectMeta, names.RolloutAnnotation, n.record.Progress)
	return onTrial
}

// plan makes the controller's plan from the API's objects, and writes it to the pods.
func (c *traceCluster) plan() []Step {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: names.Kubelet}}
	set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: &c.surge}
	objects := Objects{ServerVersion: c.serverVersion, Now: c.now, DaemonSets: []*appsv1.DaemonSet{set}}
	for name, data := range c.configMaps {
		objects.ConfigMaps = append(objects.ConfigMaps, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
	}
	for _, n := range c.nodes {
		objects.Nodes, objects.Pods = append(objects.Nodes, n.Node), append(objects.Pods, n.pod)
	}
	steps := Plan(Observe(objects))
	for _, step := range steps {
		annotateJSON(&step.Pod.ObjectMeta, names.PermitAnnotation, step.Next)
	}
	return steps
}

// reconcile makes two plans, since the first may give a permit that a node then uses.
func (c *traceCluster) reconcile() {
	for range 2 {
		for _, n := range c.nodes {
			c.answer(n)
		}
		for _, step := range c.plan() {
			c.State(step.Name, describeStep(step))
		}
	}
}

func describeStep(step Step) string {
	text := string(step.State)
	if step.State == StateDone {
		return text + ", on " + step.Progress.Version
	}
	if step.Next.Stage == Permitted {
		text += ", with a permit"
	}
	switch step.State {
	case StateWaiting:
		text += " for " + step.Why
	case StateFailed:
		text += ": " + step.Why
	}
	return text
}

func annotateJSON(object *metav1.ObjectMeta, key string, value any) {
	metav1.SetMetaDataAnnotation(object, key, string(testutil.Must(json.Marshal(value))))
}
