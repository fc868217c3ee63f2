package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// layerChecks refuses what a kubelet would misread or ignore in a ConfigMap. Earlier releases let that through,
// so content that a node was given already stays valid, with the meaning that it had, until it is edited.
type layerChecks struct {
	// givenTo lists, for each part, the versions of the kubelets that were given it.
	givenTo map[string][]string
	// results caches CheckVersion by part and version, since many nodes share both.
	results map[[2]string]error
}

// newLayerChecks finds which layers the nodes were already given. pods is by node. It reads each pod's permit, and also each
// Node's Progress, which survives the loss of the pod, as in a recovery.
func newLayerChecks(c Cluster, nodes []*corev1.Node, pods map[string][]*corev1.Pod) *layerChecks {
	checks := &layerChecks{givenTo: map[string][]string{}, results: map[[2]string]error{}}
	addGiven := func(permit Permit, version string) {
		for _, part := range permit.Parts {
			if permit.Invalid == "" && !slices.Contains(checks.givenTo[part], version) {
				checks.givenTo[part] = append(checks.givenTo[part], version)
			}
		}
	}
	if len(c.Layers) == 0 {
		return checks
	}
	for _, node := range nodes {
		progress := ProgressOf(node)
		for _, pod := range pods[node.Name] {
			if DaemonSetOf(pod) == "" {
				continue
			}
			addGiven(PermitOf(pod), kubeletVersion(node, pod))
			if unchecked := c.newPermit(pod, c.LayersOf(node)); unchecked.Change == progress.Change {
				addGiven(unchecked, progress.Version)
			}
		}
	}
	return checks
}

// refuseAmbiguous makes a layer invalid if it has an ambiguous value, and no node was given it.
func (l *layerChecks) refuseAmbiguous(layer Layer) Layer {
	if layer.ambiguous != "" && l.givenTo[layer.partID()] == nil {
		return Layer{Name: layer.Name, Invalid: layer.ambiguous}
	}
	return layer
}

// CheckVersion refuses the fields and feature gates of a layer that a kubelet version lacks, each on a line of the error. It
// tolerates one that is also unknown to a kubelet which was already given this same layer.
func (c Cluster) CheckVersion(layer Layer, version string) error {
	if layer.Config == nil {
		return nil
	}
	key := [2]string{layer.partID(), version}
	if err, done := c.checks.results[key]; done {
		return err
	}
	var tolerated []strictyaml.Problem
	for _, other := range c.checks.givenTo[layer.partID()] {
		tolerated = append(tolerated, kubeletconfig.VersionProblems(other, layer.Config)...)
	}
	var errs []error
	for _, problem := range kubeletconfig.VersionProblems(version, layer.Config) {
		if !slices.ContainsFunc(tolerated, func(p strictyaml.Problem) bool { return p.Path == problem.Path }) {
			errs = append(errs, problem)
		}
	}
	c.checks.results[key] = errors.Join(errs...)
	return c.checks.results[key]
}

// kubeletVersion returns the version that a pod asks for, by its image's tag or its environment, or else the one that the node runs.
func kubeletVersion(node *corev1.Node, pod *corev1.Pod) string {
	var asked string
	for _, container := range pod.Spec.Containers {
		if container.Name != names.Kubelet {
			continue
		}
		if !IsPauseImage(container.Image) {
			_, tag := names.SplitImage(container.Image)
			return tag
		}
		asked = EnvValue(&container, nodestate.VersionEnv)
	}
	return cmp.Or(asked, node.Status.NodeInfo.KubeletVersion)
}

// invalidLayer formats a layer's error as one line of limited length, for Layer.Invalid.
func invalidLayer(name string, err error) string {
	return fmt.Sprintf("ConfigMap %s: %s: %.1000s", name, ConfigKey, strings.ReplaceAll(err.Error(), "\n", "; "))
}
