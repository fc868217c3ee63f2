package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// Objects are the API objects that a rollout depends on. Pods, DaemonSets and ConfigMaps are those of kube-system.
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
	Bounds   VersionBounds
	// Layers holds the kubelet ConfigMaps by name.
	Layers map[string]Layer
	Nodes  []Node

	checks *layerChecks
}

// Node is the rollout's view of a node that has a kubelet pod.
type Node struct {
	Name string
	// Pod is the kubelet pod that carries the node's permit.
	Pod *corev1.Pod
	// DaemonSet names the pod's DaemonSet. Surge is how many of its nodes may change at once.
	DaemonSet string
	Surge     int
	// Away says that the node cannot change kubelets now. See IsAway.
	Away         bool
	ControlPlane bool
	// CanDrain says that another node would take this node's pods.
	CanDrain bool
	// DrainBlocker names the reboot or removal that must end before the node is drained. It is empty once a rollout has cordoned it.
	DrainBlocker string
	// TemplateKey is the key of the DaemonSet's pod template in Settings.Overrides.
	TemplateKey string
	// Permit is the permit that the pod carries, and Wanted the one that it should carry.
	Permit, Wanted Permit
	Progress       Progress
	PodFailure     string
}

// Observe builds the input of Plan from the API's objects. It leaves out the nodes that have no kubelet pod.
func Observe(objects Objects) Cluster {
	c := Cluster{Settings: ParseSettings(nil), Layers: map[string]Layer{}}
	for _, configMap := range objects.ConfigMaps {
		if configMap.Name == names.RolloutConfigMap {
			c.Settings = ParseSettings(configMap)
		} else if IsLayer(configMap.Name) {
			c.Layers[configMap.Name] = parseLayer(configMap)
		}
	}
	c.Bounds = VersionBounds{APIServers: serverVersions(objects), Purged: c.Settings.Purged}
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
		pod := TargetPod(pods[node.Name])
		if pod == nil {
			continue
		}
		c.Nodes = append(c.Nodes, Node{
			Name: node.Name, Pod: pod, DaemonSet: DaemonSetOf(pod), Surge: max(1, surge[DaemonSetOf(pod)]),
			Away: IsAway(node), ControlPlane: names.IsControlPlane(node.Labels),
			CanDrain: canDrain(node), DrainBlocker: drainBlocker(outOfService, node), TemplateKey: templateKeys[DaemonSetOf(pod)],
			Wanted: c.wantedPermit(node, pod), Permit: PermitOf(pod), Progress: ProgressOf(node),
			PodFailure: LastingPodFailure(pod, objects.Now),
		})
	}
	return c
}

// IsAway reports whether a node has stopped reporting, or its runtime is down. A node that is not Ready for another reason does
// not count, since a rollout may be what repairs it.
func IsAway(node *corev1.Node) bool {
	ready, _ := kubeobject.NodeReady(node)
	return ready == corev1.ConditionUnknown || ready == corev1.ConditionFalse && report.FromAnnotation(node).RuntimeDown
}

// LayersOf returns a node's config layers in the order of merging, with an empty layer for each absent ConfigMap.
func (c Cluster) LayersOf(node *corev1.Node) []Layer {
	var layers []Layer
	for _, name := range LayerNames(node) {
		layer := c.Layers[name]
		layer.Name = name
		layers = append(layers, layer)
	}
	return layers
}

// ConfigOf returns the kubelet config that a node should run: its base config merged with its layers. It is nil if one is invalid.
func (c Cluster) ConfigOf(node *corev1.Node) json.RawMessage {
	base := cmp.Or(node.Annotations[names.BaseConfigAnnotation], "{}")
	config, _ := Merge(json.RawMessage(base), c.LayersOf(node)...)
	return config
}

// wantedPermit returns the permit that a node's pod should carry. A layer that does not suit the pod's kubelet version makes it invalid.
func (c Cluster) wantedPermit(node *corev1.Node, pod *corev1.Pod) Permit {
	layers := c.LayersOf(node)
	for i, layer := range layers {
		if err := c.CheckVersion(layer, kubeletVersion(node, pod)); err != nil {
			layers[i] = Layer{Name: layer.Name, Invalid: invalidLayer(layer.Name, err)}
		}
	}
	return c.newPermit(pod, layers)
}

// newPermit builds a Proposed permit from a pod's template and those layers, without checking them against the kubelet's version.
func (c Cluster) newPermit(pod *corev1.Pod, layers []Layer) Permit {
	template := DaemonSetOf(pod) + pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	permit := Permit{Stage: Proposed, Retry: c.Settings.Retry, Parts: []string{partID(templatePart, []byte(template))}}
	var err error
	if permit.Expected, err = checks.InPod.Expected(pod.Annotations); err != nil {
		permit.Invalid = fmt.Sprintf("DaemonSet %s: %v", DaemonSetOf(pod), err)
	}
	for _, layer := range layers {
		if layer.Config != nil || layer.Invalid != "" {
			permit.Parts = append(permit.Parts, layer.partID())
			permit.Expected = append(permit.Expected, layer.expected...)
		}
	}
	if permit.Config, err = Merge(nil, layers...); err != nil {
		permit.Invalid = err.Error()
	}
	permit.Change = digest(fmt.Append(nil, permit.Parts, c.Settings.Retry))
	return permit
}

// serverVersions lists the versions of the API servers: that of the one which was asked, and the image tag of each running pod.
// A server that is down now will come back with the same image. One that emulates a minor counts as that minor.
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
				emulated := strings.TrimPrefix(cmdline.Flags(slices.Concat(container.Command, container.Args)).Value("emulated-version"), "kube=")
				versions = append(versions, cmp.Or(emulated, tag))
			}
		}
	}
	return versions
}

// surgeOf returns a DaemonSet's maxSurge as a number of nodes.
func surgeOf(set *appsv1.DaemonSet) int {
	update := set.Spec.UpdateStrategy.RollingUpdate
	if update == nil {
		return 1
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, int(set.Status.DesiredNumberScheduled), true)
	return surge
}
