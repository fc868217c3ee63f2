package kubeletadmin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// ConfigDiff is what a new content of one ConfigMap would do.
type ConfigDiff struct {
	ConfigMap string `json:"configMap"`
	// Nodes are those whose effective config would change.
	Nodes   []NodeDiff `json:"nodes"`
	Notices []string   `json:"notices,omitempty"`
	// Drains say what would be evicted. Refusal is why ApplyConfig would refuse those.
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

// FieldDiff has nil for a value that is left to the kubelet's default.
type FieldDiff struct {
	Field string `json:"field"`
	From  any    `json:"from"`
	To    any    `json:"to"`
	// OverriddenBy is the kubelet's flag that counts instead of either value.
	OverriddenBy string `json:"overriddenBy,omitempty"`
}

// DiffConfig says what ApplyConfig would change, and changes nothing.
func (a Admin) DiffConfig(ctx context.Context, layer string, file ConfigFile) (ConfigDiff, error) {
	s, err := a.surveyLayer(ctx, layer, file)
	if err != nil {
		return ConfigDiff{}, err
	}
	return a.planLayer(ctx, s, layer, file)
}

func (s snapshot) diffLayer(layer string, file ConfigFile) (ConfigDiff, error) {
	diff := ConfigDiff{ConfigMap: layer, Nodes: []NodeDiff{}}
	var baseless []string
	for _, n := range s.standings() {
		before := s.cluster.LayersOf(n.node)
		place := slices.IndexFunc(before, func(l rollout.Layer) bool { return l.Name == layer })
		if n.set == nil || place < 0 {
			continue
		}
		for i := range before {
			if invalid := before[i].Invalid; invalid != "" {
				before[i].Invalid = ""
				if notice := "taken as empty here, though its nodes take no config until it is mended: " + invalid; !slices.Contains(diff.Notices, notice) {
					diff.Notices = append(diff.Notices, notice)
				}
			}
		}
		after := slices.Clone(before)
		after[place].Config = file.config
		base := json.RawMessage(n.node.Annotations[names.BaseConfigAnnotation])
		if len(leavesOf(base)) == 0 {
			base, baseless = json.RawMessage("{}"), append(baseless, n.node.Name)
		}
		from, errFrom := effective(base, before)
		to, errTo := effective(base, after)
		if err := cmp.Or(errFrom, errTo); err != nil {
			return diff, fmt.Errorf("the config of node %s: %w", n.node.Name, err)
		}
		if change := n.diff(from, to, s.cluster.Settings.DrainRule()); len(change.Fields) > 0 {
			diff.Nodes = append(diff.Nodes, change)
		}
	}
	if len(baseless) > 0 {
		diff.Notices = append(diff.Notices, "compared without their base config, which they have not reported: "+some(baseless, ", "))
	}
	return diff, nil
}

func effective(base json.RawMessage, layers []rollout.Layer) (json.RawMessage, error) {
	overrides, err := rollout.Merge(nil, layers...)
	if err != nil {
		return nil, err
	}
	return rollout.Effective(base, overrides)
}

// diff compares spellings, as the node does: a new spelling is a new revision.
func (n standing) diff(from, to json.RawMessage, rule drain.Rule) NodeDiff {
	change := NodeDiff{Name: n.node.Name, Fields: n.fieldDiffs(from, to)}
	args := rollout.KubeletContainer(&n.set.Spec.Template.Spec).Args
	change.NeedsDrain = kubeletconfig.Placement(args, from) != kubeletconfig.Placement(args, to)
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
			line := f.Field + ": " + spell(f.From) + " -> " + spell(f.To)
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
