package kubeletadmin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// ConfigDiff describes what a new content of one ConfigMap would change.
type ConfigDiff struct {
	ConfigMap string `json:"configMap"`
	// Nodes are those whose effective config would change.
	Nodes   []NodeDiff `json:"nodes"`
	Notices []string   `json:"notices,omitempty"`
	// Drains list the pods that would be evicted. Refusal, if set, is why ApplyConfig would refuse those drains.
	Drains  []drain.Plan `json:"drains,omitempty"`
	Refusal string       `json:"refusal,omitempty"`
}

// NodeDiff is the change on one node.
type NodeDiff struct {
	Name   string      `json:"name"`
	Fields []FieldDiff `json:"fields"`
	// NeedsDrain says that the change calls for a drain, and Drained that the node would get one.
	NeedsDrain bool `json:"needsDrain"`
	Drained    bool `json:"drained"`
	// Undrained says why a node that needs a drain would get none.
	Undrained string `json:"undrained,omitempty"`
}

// FieldDiff is the change of one field. From or To is nil where the kubelet's default applies.
type FieldDiff struct {
	Field string `json:"field"`
	From  any    `json:"from"`
	To    any    `json:"to"`
	// OverriddenBy is the kubelet's flag that overrides both values, if there is one.
	OverriddenBy string `json:"overriddenBy,omitempty"`
}

// DiffConfig returns what ApplyConfig would change, and changes nothing.
func (a Admin) DiffConfig(ctx context.Context, layer string, file ConfigFile) (ConfigDiff, error) {
	view, err := a.readAndCheckLayer(ctx, layer, file)
	if err != nil {
		return ConfigDiff{}, err
	}
	return a.planLayer(ctx, view, layer, file)
}

// diffLayer compares each node's merged config before and after file replaces the ConfigMap named layer.
func (view clusterView) diffLayer(layer string, file ConfigFile) (ConfigDiff, error) {
	diff := ConfigDiff{ConfigMap: layer, Nodes: []NodeDiff{}}
	var withoutBase []string
	for _, n := range view.nodeRollouts() {
		before := view.cluster.LayersOf(n.node)
		place := slices.IndexFunc(before, func(l rollout.Layer) bool { return l.Name == layer })
		if n.set == nil || place < 0 {
			continue
		}
		for i := range before {
			notice := "treated as empty here, though its nodes get no config until it is fixed: " + before[i].Invalid
			if before[i].Invalid != "" && !slices.Contains(diff.Notices, notice) {
				diff.Notices = append(diff.Notices, notice)
			}
			before[i].Invalid = ""
		}
		after := slices.Clone(before)
		after[place].Config = file.config
		base := json.RawMessage(n.node.Annotations[names.BaseConfigAnnotation])
		if len(flattenConfig(base)) == 0 {
			base = json.RawMessage("{}")
			withoutBase = append(withoutBase, n.node.Name)
		}
		from, errFrom := effectiveConfig(base, before)
		to, errTo := effectiveConfig(base, after)
		if err := cmp.Or(errFrom, errTo); err != nil {
			return diff, fmt.Errorf("the config of node %s: %w", n.node.Name, err)
		}
		if change := n.diffConfigs(from, to, view.cluster.Settings.DrainRule()); len(change.Fields) > 0 {
			diff.Nodes = append(diff.Nodes, change)
		}
	}
	if len(withoutBase) > 0 {
		diff.Notices = append(diff.Notices, "compared without their base config, which they have not reported: "+joinFirstFew(withoutBase, ", "))
	}
	return diff, nil
}

// effectiveConfig merges the layers, in order, over a node's base config.
func effectiveConfig(base json.RawMessage, layers []rollout.Layer) (json.RawMessage, error) {
	overrides, err := rollout.Merge(nil, layers...)
	if err != nil {
		return nil, err
	}
	return rollout.EffectiveConfig(base, overrides)
}

// diffConfigs returns the fields that differ between two of a node's configs, and whether the change drains the node.
// It compares the values as written, as the node does: "60s" instead of "1m" is a new revision.
func (n nodeRollout) diffConfigs(from, to json.RawMessage, rule drain.Rule) NodeDiff {
	change := NodeDiff{Name: n.node.Name, Fields: n.fieldDiffs(from, to)}
	args := kubeletOf(n.set).Args
	change.NeedsDrain = kubeletconfig.ResourceManagerSettings(args, from) != kubeletconfig.ResourceManagerSettings(args, to)
	change.Drained = n.step.CanDrain && rule.Drains(change.NeedsDrain)
	switch {
	case !change.NeedsDrain || change.Drained:
	case rule.When == drain.Never:
		change.Undrained = "the drain setting is never"
	default:
		change.Undrained = "no other node takes pods"
	}
	return change
}

// WriteText lists each node, with its fields below it.
func (d ConfigDiff) WriteText(out io.Writer) error {
	text := fmt.Sprintf("ConfigMap %s would change %s\n", d.ConfigMap, countNodes(len(d.Nodes)))
	for _, n := range d.Nodes {
		how := "in place, with no drain"
		switch {
		case n.Undrained != "":
			how = "needs a drain, but gets none: " + n.Undrained
		case n.NeedsDrain:
			how = "needs a drain"
		case n.Drained:
			how = "drained, since the drain setting is always"
		}
		text += n.Name + ": " + how + "\n"
		for _, f := range n.Fields {
			line := f.Field + ": " + formatValue(f.From) + " -> " + formatValue(f.To)
			if f.OverriddenBy != "" {
				line += " (no effect: " + f.OverriddenBy + " overrides it)"
			}
			text += "  " + ui.SafeLine(line) + "\n"
		}
	}
	if _, err := io.WriteString(out, text+describeDrains("the rollout would:", d.Drains)); err != nil {
		return err
	}
	return writeTable(out, nil, d.Notices)
}

// fieldDiffs compares two merged configs with their defaults filled in, and marks the fields that the kubelet's flags override.
func (n nodeRollout) fieldDiffs(from, to json.RawMessage) []FieldDiff {
	flags := cmdline.Flags(kubeletOf(n.set).Args)
	var host kubeletconfig.Settings
	if n.node.Labels[names.AdoptedLabel] == "true" {
		host.Config = json.RawMessage(n.node.Annotations[names.BaseConfigAnnotation])
	}
	withDefaults := func(config json.RawMessage) json.RawMessage {
		complete, _ := kubeletconfig.Settings{Flags: flags, Config: config}.ConfigWithDefaults(host) // a merged config always parses
		return complete
	}
	// A node that lacks the defaults gets them with any change, and only then.
	if rollout.ProgressOf(n.node).HasDefaults || len(changedFields(from, to)) == 0 {
		from = withDefaults(from)
	}
	to = withDefaults(to)
	fields := changedFields(kubeletconfig.WithImplicitDefaults(from), kubeletconfig.WithImplicitDefaults(to))
	if len(fields) == 0 {
		// Writing out a default is a new revision too.
		fields = changedFields(from, to)
	}
	if len(flags) > 0 && len(fields) > 0 { // KnownOptions parses a large table
		options := kubeletconfig.KnownOptions()
		for i, f := range fields {
			fields[i].OverriddenBy = options.OverridingFlag(flags, f.Field)
		}
	}
	return fields
}

func changedFields(from, to json.RawMessage) (fields []FieldDiff) {
	before, after := flattenConfig(from), flattenConfig(to)
	for _, field := range sortedFields(before, after) {
		if !reflect.DeepEqual(before[field], after[field]) {
			fields = append(fields, FieldDiff{Field: field, From: before[field], To: after[field]})
		}
	}
	return fields
}
