package upgrade

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Merge applies the change to the live object, both as JSON, and keeps all else in it. Where the user and bootlet changed the
// same value, bootlet's wins, but a flag or list item that the user removed stays removed. The kubelet DaemonSet keeps its
// version, which is set separately.
func (c Change) Merge(live []byte) (merged []byte, err error) {
	var current object
	// The decoder's error may quote a secret.
	decoded := utiljson.Unmarshal(live, &current) == nil
	if !decoded || as[object](current["metadata"])["name"] != c.Name || current["kind"] != nil && current["kind"] != c.Kind {
		return nil, fmt.Errorf("cannot change %s: the object given is not that one", c)
	}
	before, after := c.before, c.after
	if c.isKubelet() {
		before, after = withoutVersion(before, current), withoutVersion(after, current)
	}
	if err := c.checkContainers(current); err != nil {
		return nil, err
	}
	result := mergeObject(before, after, current)
	if c.Kind == "ConfigMap" {
		if err := c.mergeDocuments(as[object](current["data"]), as[object](result["data"])); err != nil {
			return nil, err
		}
	}
	restoreMountedVolumes(podOf(result), podOf(after), podOf(current))
	return json.Marshal(result)
}

// podOf returns the pod spec in a workload's template, and nil for other objects.
func podOf(workload object) object {
	spec, _, _ := unstructured.NestedFieldNoCopy(workload, "spec", "template", "spec")
	return as[object](spec)
}

func containersOf(workload object) []any { return as[[]any](podOf(workload)["containers"]) }

// checkContainers refuses a live object that lacks one of bootlet's containers. A renamed one would otherwise keep its old version.
func (c Change) checkContainers(live object) error {
	for _, container := range containersOf(c.after) {
		if findItem("containers", container, containersOf(live)) == nil {
			return hint.Errorf("%s has no container named %s", c, as[object](container)["name"]).
				Fix("give its container that name again, with 'kubectl -n %s edit %s %s'", c.Namespace, strings.ToLower(c.Kind), c.Name)
		}
	}
	return nil
}

// withoutVersion copies a kubelet DaemonSet without what selects the kubelet: the version variable, and the image unless live's
// is pause.
func withoutVersion(set, live object) object {
	set = runtime.DeepCopyJSON(set)
	container := as[object](containersOf(set)[0])
	isVersion := func(v any) bool { return as[object](v)["name"] == nodestate.VersionEnv }
	container["env"] = slices.DeleteFunc(as[[]any](container["env"]), isVersion)
	image := as[string](as[object](findItem("containers", container, containersOf(live)))["image"])
	if !rollout.IsPauseImage(image) {
		delete(container, "image")
	}
	return set
}

// restoreMountedVolumes adds back each removed volume that a container, such as a user's sidecar, still mounts. The API requires that.
func restoreMountedVolumes(pod, after, live object) {
	mounted := map[string]bool{}
	for _, container := range slices.Concat(as[[]any](pod["containers"]), as[[]any](pod["initContainers"])) {
		for _, mount := range as[[]any](as[object](container)["volumeMounts"]) {
			mounted[as[string](as[object](mount)["name"])] = true
		}
	}
	for _, volume := range slices.Concat(as[[]any](after["volumes"]), as[[]any](live["volumes"])) {
		volumes := as[[]any](pod["volumes"])
		if mounted[as[string](as[object](volume)["name"])] && findItem("volumes", volume, volumes) == nil {
			pod["volumes"] = append(slices.Clip(volumes), volume)
		}
	}
}

// mergeDocuments merges, field by field, the config files inside a ConfigMap. A file that both sides changed loses its comments.
func (c Change) mergeDocuments(live, merged object) error {
	before, after := as[object](c.before["data"]), as[object](c.after["data"])
	for key, encode := range map[string]func(any) ([]byte, error){"config.conf": yaml.Marshal, config.SharedKey: json.Marshal} {
		if same(before[key], after[key]) || live[key] == nil || same(live[key], before[key]) {
			continue
		}
		var documents [3]object
		for i, data := range []object{before, after, live} {
			text, err := yaml.YAMLToJSON([]byte(as[string](data[key])))
			if err != nil || utiljson.Unmarshal(text, &documents[i]) != nil {
				return hint.Errorf("%s: its %s is not a YAML or JSON mapping", c, key).
					Fix("fix it with 'kubectl -n %s edit configmap %s'", c.Namespace, c.Name)
			}
		}
		document := mergeObject(documents[0], documents[1], documents[2])
		text, err := encode(document)
		if err != nil {
			return err
		}
		merged[key] = string(text)
		if same(document, documents[2]) {
			merged[key] = live[key]
		}
	}
	return nil
}
