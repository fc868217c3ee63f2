package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
)

// Objects are what the API holds. Pods, DaemonSets and ConfigMaps are those of kube-system.
type Objects struct {
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	DaemonSets []*appsv1.DaemonSet
	ConfigMaps []*corev1.ConfigMap
	// ServerVersion is that of the API server that was asked.
	ServerVersion string
	// Now is when they were read.
	Now time.Time
}

// Cluster is all that a Plan depends on.
type Cluster struct {
	Settings Settings
	Bounds   Bounds
	// Layers are by ConfigMap.
	Layers map[string]Layer
	Nodes  []Node

	checks *layerChecks
}

// Node is one that has a kubelet pod.
type Node struct {
	Name string
	// Pod is its Target, of the DaemonSet Set, which lets Surge nodes change at once.
	Pod   *corev1.Pod
	Set   string
	Surge int
	// Away says that it cannot change kubelets now.
	Away         bool
	ControlPlane bool
	// CanDrain says that some other node takes pods.
	CanDrain bool
	// DrainBlocker says which reboot or removal must end before it is drained. It is empty once a rollout has the node out.
	DrainBlocker string
	// TemplateKey names the template of Set in Settings.Overrides.
	TemplateKey string
	// Wanted is the Order that it should have, and Order the one that it has.
	Wanted, Order Order
	Progress      Progress
	PodFailure    string
}

// Observe reads the objects.
func Observe(objects Objects) Cluster {
	c := Cluster{Settings: ParseSettings(nil), Layers: map[string]Layer{}}
	for _, configMap := range objects.ConfigMaps {
		if configMap.Name == names.RolloutConfigMap {
			c.Settings = ParseSettings(configMap)
		} else if IsLayer(configMap.Name) {
			c.Layers[configMap.Name] = parseLayer(configMap)
		}
	}
	c.Bounds = Bounds{APIServers: serverVersions(objects), Purged: c.Settings.Purged}
	pods := map[string][]*corev1.Pod{}
	for _, pod := range objects.Pods {
		pods[pod.Spec.NodeName] = append(pods[pod.Spec.NodeName], pod)
	}
	surge, templateKeys := map[string]int{}, map[string]string{}
	for _, set := range objects.DaemonSets {
		surge[set.Name], templateKeys[set.Name] = surgeOf(set), TemplateKey(set)
	}
	canDrain := CanDrain(objects.Nodes)
	outOfService := slices.DeleteFunc(slices.Clone(objects.Nodes), func(node *corev1.Node) bool { return drain.HolderOf(node) == "" })
	c.checks = newLayerChecks(c, objects.Nodes, pods)
	for name, layer := range c.Layers {
		c.Layers[name] = c.checks.refuseAmbiguous(layer)
	}
	for _, node := range objects.Nodes {
		pod := Target(pods[node.Name])
		if pod == nil {
			continue
		}
		c.Nodes = append(c.Nodes, Node{
			Name: node.Name, Pod: pod, Set: SetOf(pod), Surge: max(1, surge[SetOf(pod)]),
			Away: IsAway(node), ControlPlane: names.IsControlPlane(node.Labels),
			CanDrain: canDrain(node), DrainBlocker: drainBlocker(outOfService, node), TemplateKey: templateKeys[SetOf(pod)],
			Wanted: c.order(node, pod), Order: OrderOf(pod), Progress: ProgressOf(node), PodFailure: LastingPodFailure(pod, objects.Now),
		})
	}
	return c
}

// IsAway holds for a node that has stopped reporting, or whose runtime is down. One that is not Ready
// for another reason may need a rollout to mend it.
func IsAway(node *corev1.Node) bool {
	ready, _ := kubeobject.NodeReady(node)
	return ready == corev1.ConditionUnknown || ready == corev1.ConditionFalse && report.Of(node).RuntimeDown
}

// LayersOf lists a node's layers, absent ones too.
func (c Cluster) LayersOf(node *corev1.Node) []Layer {
	var layers []Layer
	for _, name := range LayerNames(node) {
		layer := c.Layers[name]
		layer.Name = name
		layers = append(layers, layer)
	}
	return layers
}

// ConfigOf is the config that a node should run, as far as it can be read.
func (c Cluster) ConfigOf(node *corev1.Node) json.RawMessage {
	base := cmp.Or(node.Annotations[names.BaseConfigAnnotation], "{}")
	config, _ := Merge(json.RawMessage(base), c.LayersOf(node)...)
	return config
}

func (c Cluster) order(node *corev1.Node, pod *corev1.Pod) Order {
	layers := c.LayersOf(node)
	for i, layer := range layers {
		if err := c.CheckVersion(layer, kubeletVersion(node, pod)); err != nil {
			layers[i] = Layer{Name: layer.Name, Invalid: invalidLayer(layer.Name, err)}
		}
	}
	return c.orderOf(pod, layers)
}

func (c Cluster) orderOf(pod *corev1.Pod, layers []Layer) Order {
	template := SetOf(pod) + pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	order := Order{Stage: Proposed, Retry: c.Settings.Retry, Parts: []string{part(templatePart, []byte(template))}}
	for _, layer := range layers {
		if layer.Config != nil || layer.Invalid != "" {
			order.Parts = append(order.Parts, layer.part())
		}
	}
	var err error
	if order.Config, err = Merge(nil, layers...); err != nil {
		order.Invalid = err.Error()
	}
	order.Change = digest(fmt.Append(nil, order.Parts, c.Settings.Retry))
	return order
}

// serverVersions also reads the image of each API server that has run, since one that is down will come back as it is.
func serverVersions(objects Objects) []string {
	versions := []string{objects.ServerVersion}
	controlPlane := map[string]bool{}
	for _, node := range objects.Nodes {
		controlPlane[node.Name] = names.IsControlPlane(node.Labels)
	}
	for _, pod := range objects.Pods {
		for _, container := range pod.Spec.Containers {
			_, tag := names.SplitImage(container.Image)
			if tag != "" && container.Name == names.APIServer && pod.Status.Phase == corev1.PodRunning && controlPlane[pod.Spec.NodeName] {
				versions = append(versions, tag)
			}
		}
	}
	return versions
}

func surgeOf(set *appsv1.DaemonSet) int {
	update := set.Spec.UpdateStrategy.RollingUpdate
	if update == nil {
		return 1
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, int(set.Status.DesiredNumberScheduled), true)
	return surge
}
