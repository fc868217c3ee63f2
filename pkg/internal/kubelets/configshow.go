package kubelets

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/rollout"
)

// The sources of a value that no ConfigMap has given.
const (
	sourceBase    = "base"
	sourceDefault = "default"
)

// ConfigInUse is what a node's kubelet runs with.
type ConfigInUse struct {
	Node    string   `json:"node"`
	Values  []Value  `json:"values"`
	Notices []string `json:"notices,omitempty"`
}

// Value is one leaf of a config.
type Value struct {
	Field string `json:"field"`
	// Value is nil where the kubelet shows none.
	Value any `json:"value"`
	// Source is a ConfigMap, sourceBase or sourceDefault.
	Source string `json:"source"`
	// Pending is what a ConfigMap asks for instead.
	Pending *Pending `json:"pending,omitempty"`
}

// Pending is a ConfigMap's value that is not in use.
type Pending struct {
	Value  any    `json:"value"`
	Source string `json:"source"`
}

// ShowConfig asks a node's kubelet for its config, and finds where each value comes from.
func (a Admin) ShowConfig(ctx context.Context, name string, withDefaults bool) (ConfigInUse, error) {
	shown := ConfigInUse{Node: name}
	s, err := a.survey(ctx)
	if err != nil {
		return shown, err
	}
	node, err := s.node(name)
	if err != nil {
		return shown, err
	}
	inUse, err := a.configz(ctx, name)
	if err != nil {
		return shown, err
	}
	base, layers := leavesOf([]byte(node.Annotations[names.BaseConfigAnnotation])), s.cluster.LayersOf(node)
	shown.Values = slices.DeleteFunc(explain(inUse, base, layers), func(v Value) bool {
		return !withDefaults && v.Source == sourceDefault && v.Pending == nil
	})
	if len(base) == 0 {
		shown.Notices = append(shown.Notices, "the node has not reported its base config, so those values are shown as defaults")
	}
	for _, layer := range layers {
		if layer.Invalid != "" {
			shown.Notices = append(shown.Notices, "not in use: "+layer.Invalid)
		}
	}
	return shown, nil
}

func (a Admin) configz(ctx context.Context, node string) (leaves, error) {
	data, err := a.Client.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("configz").Do(ctx).Raw()
	if err != nil {
		return nil, fmt.Errorf("the kubelet of %s does not show its config: %w\nsee that it runs, and that the API server can reach its port", node, err)
	}
	var answer struct {
		Config json.RawMessage `json:"kubeletconfig"`
	}
	if json.Unmarshal(data, &answer) == nil {
		if inUse := leavesOf(answer.Config); len(inUse) > 0 {
			return inUse, nil
		}
	}
	return nil, fmt.Errorf("the kubelet of %s answers /configz with no config\nsee 'kubectl get --raw /api/v1/nodes/%[1]s/proxy/configz'", node)
}

// explain takes the layers in the order of merging.
func explain(inUse, base leaves, layers []rollout.Layer) []Value {
	asked := make([]leaves, len(layers))
	for i, layer := range layers {
		asked[i] = leavesOf(layer.Config)
	}
	values := []Value{}
	for _, field := range fieldsOf(append(asked, inUse)...) {
		v := Value{Field: field, Value: inUse[field], Source: sourceDefault}
		if set, ok := base[field]; ok && sameMeaning(set, v.Value) {
			v.Source = sourceBase
		}
		for i, layer := range layers {
			switch set, ok := asked[i][field]; {
			case !ok:
			case sameMeaning(set, v.Value):
				v.Source, v.Pending = layer.Name, nil
			default:
				v.Pending = &Pending{Value: set, Source: layer.Name}
			}
		}
		// An adopted kubelet may have these headers, which hold credentials.
		if strings.HasPrefix(field, "staticPodURLHeader.") {
			v.Value = "(hidden)"
		}
		values = append(values, v)
	}
	return values
}

// WriteText prints one line for each value.
func (c ConfigInUse) WriteText(out io.Writer) error {
	rows := [][]string{{"FIELD", "VALUE", "SOURCE"}}
	for _, v := range c.Values {
		source := v.Source
		if v.Pending != nil {
			source += fmt.Sprintf(" (%s sets %s, which is not yet in use)", v.Pending.Source, spell(v.Pending.Value))
		}
		rows = append(rows, []string{v.Field, spell(v.Value), source})
	}
	return writeTable(out, rows, c.Notices)
}
