package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// ConfigKey holds the KubeletConfiguration in a kubelet ConfigMap. maxConfigSize limits it, so that three fit in a pod's annotations.
const (
	ConfigKey     = "config.yaml"
	maxConfigSize = 64 << 10
)

// Layer is one ConfigMap of kubelet config.
type Layer struct {
	Name string
	// Config is canonical JSON. It is nil if the ConfigMap is absent or Invalid.
	Config  json.RawMessage
	Invalid string
	// expected are the checks that the ConfigMap is meant to fail.
	expected []checks.Name
	// ambiguous describes a value that a kubelet may misread. It makes the layer Invalid, unless a node was already given this content.
	ambiguous string
}

// partID covers the expected failures too, so that a change which has failed is tried again once they are added.
func (l Layer) partID() string {
	return partID(l.Name, slices.Concat([]byte(l.Invalid), l.Config, []byte(checks.Join(l.expected))))
}

// LayerNames returns the names of a node's kubelet ConfigMaps in the order of merging: the cluster's, its pool's, its own.
func LayerNames(node *corev1.Node) []string {
	layers := []string{names.ClusterConfigMap}
	if pool := node.Labels[names.PoolLabel]; pool != "" {
		layers = append(layers, names.PoolPrefix+pool)
	}
	return append(layers, names.NodePrefix+node.Name)
}

// IsLayer reports whether a ConfigMap of that name holds kubelet config.
func IsLayer(name string) bool {
	return name == names.ClusterConfigMap || strings.HasPrefix(name, names.PoolPrefix) || strings.HasPrefix(name, names.NodePrefix)
}

// parseLayer reads a kubelet ConfigMap. It also looks in binaryData, where kubectl puts a file that is not UTF-8.
func parseLayer(configMap *corev1.ConfigMap) Layer {
	data, found := configMap.BinaryData[ConfigKey]
	if text, ok := configMap.Data[ConfigKey]; ok {
		data, found = []byte(text), true
	}
	name := configMap.Name
	if !found && len(configMap.Data)+len(configMap.BinaryData) > 0 {
		return Layer{Name: name, Invalid: invalidLayer(name, errors.New("there is no such key; rename the one that holds the config"))}
	}
	expected, err := checks.InPod.Expected(configMap.Annotations)
	if err != nil {
		return Layer{Name: name, Invalid: fmt.Sprintf("ConfigMap %s: %v", name, err)}
	}
	config, err := ParseConfig(data)
	if err == nil {
		return Layer{Name: name, Config: config, expected: expected}
	}
	if stored, storedErr := parseConfig(data, kubeletconfig.ParseStoredOverride); storedErr == nil {
		return Layer{Name: name, Config: stored, expected: expected, ambiguous: invalidLayer(name, err)}
	}
	return Layer{Name: name, Invalid: invalidLayer(name, err)}
}

// ParseConfig converts a hand-written KubeletConfiguration, or part of one, to canonical JSON. It returns nil if that sets nothing.
func ParseConfig(data []byte) (json.RawMessage, error) {
	config, err := parseConfig(data, kubeletconfig.ParseOverride)
	if len(config) > maxConfigSize {
		return nil, fmt.Errorf("it is larger than %d KiB once its aliases are expanded", maxConfigSize>>10)
	}
	return config, err
}

func parseConfig(data []byte, decode func([]byte) (json.RawMessage, error)) (json.RawMessage, error) {
	if len(data) > maxConfigSize {
		return nil, fmt.Errorf("it is larger than %d KiB", maxConfigSize>>10)
	}
	text, err := strictyaml.DecodeText(ConfigKey, data)
	if err != nil {
		return nil, err
	}
	return decode(text)
}

// Merge applies the layers to base, which may be nil, as JSON merge patches. An invalid layer is an error.
func Merge(base json.RawMessage, layers ...Layer) (json.RawMessage, error) {
	for _, layer := range layers {
		var err error
		switch {
		case layer.Invalid != "":
			return nil, errors.New(layer.Invalid)
		case layer.Config == nil:
		case base == nil:
			base = layer.Config
		default:
			if base, err = jsonpatch.MergePatch(base, layer.Config); err != nil {
				return nil, fmt.Errorf("merge %s: %w", layer.Name, err)
			}
		}
	}
	return base, nil
}

// EffectiveConfig merges overrides into base. If that changes nothing it returns base byte for byte, so the revision stays the same.
func EffectiveConfig(base, overrides json.RawMessage) (json.RawMessage, error) {
	merged, err := Merge(base, Layer{Config: overrides})
	if err == nil && jsonpatch.Equal(base, merged) {
		return base, nil
	}
	return merged, err
}
