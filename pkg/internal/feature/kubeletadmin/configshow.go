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
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// The sources of a value that no ConfigMap has given.
const (
	sourceBase    = "base"
	sourceDefault = "default"
	sourceFlag    = "flag"
)

// ConfigInUse is the config that a node's kubelet runs with, as 'bootlet kubelet config show' prints it.
type ConfigInUse struct {
	Node    string   `json:"node"`
	Values  []Value  `json:"values"`
	Notices []string `json:"notices,omitempty"`
}

// Value is one field of a config, with its source.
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
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return shown, err
	}
	node, err := view.node(name)
	if err != nil {
		return shown, err
	}
	inUse, err := a.readConfigz(ctx, name)
	if err != nil {
		return shown, err
	}
	base := flattenConfig([]byte(node.Annotations[names.BaseConfigAnnotation]))
	layers := view.cluster.LayersOf(node)
	values := valuesWithSources(inUse, base, layers)
	if set := view.daemonSetFor(node); set != nil {
		markFlagSources(values, kubeletOf(set).Args)
		shown.Notices = missingDefaultsNotices(node, set, inUse)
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

// readConfigz fetches the config that a node's kubelet is using from its /configz, through the API server.
func (a Admin) readConfigz(ctx context.Context, node string) (flatConfig, error) {
	data, err := a.Client.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("configz").Do(ctx).Raw()
	if err != nil {
		return nil, hint.Errorf("the kubelet of %s does not show its config: %w", node, err).
			Fix("see that it runs, and that the API server can reach its port")
	}
	var answer struct {
		Config json.RawMessage `json:"kubeletconfig"`
	}
	if json.Unmarshal(data, &answer) == nil {
		if inUse := flattenConfig(answer.Config); len(inUse) > 0 {
			return inUse, nil
		}
	}
	return nil, hint.Errorf("the kubelet of %s answers /configz with no config", node).
		Fix("see 'kubectl get --raw /api/v1/nodes/%s/proxy/configz'", node)
}

// valuesWithSources lists each field in use or in a layer, with the last source that sets its current value.
// layers are in the order in which they are merged.
func valuesWithSources(inUse, base flatConfig, layers []rollout.Layer) []Value {
	asked := make([]flatConfig, len(layers))
	for i, layer := range layers {
		asked[i] = flattenConfig(layer.Config)
	}
	values := []Value{}
	for _, field := range sortedFields(append(asked, inUse)...) {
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

// markFlagSources corrects the source of the values that the kubelet takes from a flag.
func markFlagSources(values []Value, flags cmdline.Flags) {
	options := kubeletconfig.KnownOptions()
	for i, v := range values {
		if options.OverridingFlag(flags, v.Field) != "" {
			values[i].Source = sourceFlag
		}
	}
}

// missingDefaultsNotices returns a notice if the kubelet runs without some of its defaults.
// That happens if an earlier release made the node's revision, and lasts until its next change.
func missingDefaultsNotices(node *corev1.Node, set *appsv1.DaemonSet, inUse flatConfig) []string {
	defaults := flattenConfig(kubeletconfig.WithImplicitDefaults([]byte("{}")))
	missing := slices.DeleteFunc(sortedFields(defaults), func(field string) bool { return inUse[field] != nil })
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
			source += fmt.Sprintf(" (%s sets %s, which the flag overrides)", v.Pending.Source, formatValue(v.Pending.Value))
		} else if v.Pending != nil {
			source += fmt.Sprintf(" (%s sets %s, which is not yet in use)", v.Pending.Source, formatValue(v.Pending.Value))
		}
		rows = append(rows, []string{v.Field, formatValue(v.Value), source})
	}
	return writeTable(out, rows, c.Notices)
}
