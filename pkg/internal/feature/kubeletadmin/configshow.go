package kubeletadmin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// The sources of a value that no ConfigMap has given.
const (
	sourceBase    = "base"
	sourceDefault = "default"
	sourceFlag    = "flag"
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
	// Source is a ConfigMap, sourceBase, sourceFlag or sourceDefault.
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
	values := explain(inUse, base, layers)
	if set := s.setFor(node); set != nil {
		markFlags(values, rollout.KubeletContainer(&set.Spec.Template.Spec).Args)
		shown.Notices = missingDefaults(node, set, inUse)
	}
	shown.Values = slices.DeleteFunc(values, func(v Value) bool {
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

// markFlags corrects the source of the values that the kubelet takes from a flag.
func markFlags(values []Value, flags kubeletconfig.Flags) {
	options := kubeletconfig.KnownOptions()
	for i, v := range values {
		if options.OverridingFlag(flags, v.Field) != "" {
			values[i].Source = sourceFlag
		}
	}
}

// missingDefaults tells of the defaults that a node lacks until its next change, since an earlier release made its revision.
func missingDefaults(node *corev1.Node, set *appsv1.DaemonSet, inUse leaves) []string {
	defaults := leavesOf(kubeletconfig.ConfigSpelledOut([]byte("{}")))
	missing := slices.DeleteFunc(fieldsOf(defaults), func(field string) bool { return inUse[field] != nil })
	if len(missing) == 0 || rollout.ProgressOf(node).HasDefaults || node.Labels[names.AdoptedLabel] == "true" {
		return nil
	}
	return []string{fmt.Sprintf("the kubelet runs without its default %s: 'kubectl -n %s rollout restart ds/%s' brings them back",
		strings.Join(missing, ", "), names.Namespace, set.Name)}
}

// WriteText prints one line for each value.
func (c ConfigInUse) WriteText(out io.Writer) error {
	rows := [][]string{{"FIELD", "VALUE", "SOURCE"}}
	for _, v := range c.Values {
		source := v.Source
		if v.Pending != nil && v.Source == sourceFlag {
			source += fmt.Sprintf(" (%s sets %s, which the flag overrides)", v.Pending.Source, spell(v.Pending.Value))
		} else if v.Pending != nil {
			source += fmt.Sprintf(" (%s sets %s, which is not yet in use)", v.Pending.Source, spell(v.Pending.Value))
		}
		rows = append(rows, []string{v.Field, spell(v.Value), source})
	}
	return writeTable(out, rows, c.Notices)
}
