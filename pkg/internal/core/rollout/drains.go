package rollout

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// WouldDrain predicts whether a rollout from one revision to another drains a node under that rule, before the node has reported.
func WouldDrain(r drain.Rule, from, to nodestate.Revision) bool {
	changes := from.Version != to.Version || !slices.Equal(from.Args, to.Args)
	return changes && r.Drains(NeedsDrain(from, to))
}

// DrainRule returns the cluster's drain rule, with the overrides for those keys applied.
func (s Settings) DrainRule(keys ...string) drain.Rule {
	rule := drain.Rule{When: s.Drain, Allow: s.Allow}
	for _, key := range keys {
		rule = rule.WithOverride(s.Overrides[key])
	}
	return rule
}

// WithOverrides returns a copy of Overrides in which each changed rule replaces its object's earlier one. An empty rule only
// removes that.
func (s Settings) WithOverrides(changed map[string]drain.Rule) map[string]drain.Rule {
	overrides := map[string]drain.Rule{}
	maps.Copy(overrides, s.Overrides)
	for key, rule := range changed {
		object, _, _ := strings.Cut(key, "@")
		maps.DeleteFunc(overrides, func(other string, _ drain.Rule) bool { return strings.HasPrefix(other, object+"@") })
		if rule != (drain.Rule{}) {
			overrides[key] = rule
		}
	}
	return overrides
}

// TemplateKey returns the key in Settings.Overrides for a DaemonSet's present kubelet, so that an override ends with its
// change. It hashes only fields that the API server stores as they are written.
func TemplateKey(set *appsv1.DaemonSet) string {
	var words []string
	for _, container := range set.Spec.Template.Spec.Containers {
		words = slices.Concat(words, []string{container.Image}, container.Command, container.Args)
		for _, variable := range container.Env {
			words = append(words, variable.Name, variable.Value)
		}
	}
	return partID("DaemonSet/"+set.Name, []byte(strings.Join(words, "\x00")))
}

// LayerKey returns the key in Settings.Overrides for one content of a kubelet ConfigMap. A nil config means that it is absent.
func LayerKey(name string, config json.RawMessage) string {
	if config == nil {
		return name + absentPart
	}
	return partID(name, config)
}

// OverrideKeys returns the keys in Settings.Overrides for the parts that the node has yet to apply.
func (n Node) OverrideKeys() []string {
	keys := slices.Clone(n.Progress.Unapplied)
	for i, key := range keys {
		if strings.HasPrefix(key, templatePart+"@") {
			keys[i] = n.TemplateKey
		}
	}
	return keys
}

// CanDrain returns a test for whether another of nodes would take a node's pods.
func CanDrain(nodes []*corev1.Node) func(*corev1.Node) bool {
	hosts := slices.DeleteFunc(slices.Clone(nodes), func(node *corev1.Node) bool { return !takesPods(node) })
	return func(node *corev1.Node) bool { return len(hosts) > 1 || len(hosts) == 1 && hosts[0] != node }
}

// takesPods reports whether a node accepts ordinary pods. A cordon for a rollout or a reboot does not count, since it ends soon.
func takesPods(node *corev1.Node) bool {
	cordoner := drain.Holder(node.Annotations[names.CordonAnnotation])
	// These taints follow the cordon and the Ready condition, a moment later.
	derived := []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	return kubeobject.IsNodeReady(node) && (!node.Spec.Unschedulable || cordoner == drain.Rollout || cordoner == drain.Reboot) &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(derived, taint.Key)
		})
}

// drainBlocker describes the reboot or removal that must end before a rollout may drain the node, or returns "".
func drainBlocker(outOfService []*corev1.Node, node *corev1.Node) string {
	if blocker := drain.Blocker(outOfService, node, drain.Rollout); blocker != nil && drain.HolderOf(node) != drain.Rollout {
		return drain.DescribeBlocker(blocker)
	}
	return ""
}
