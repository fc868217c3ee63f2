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

// DrainsFor is Drains for a plan, which has no word from the node yet.
func DrainsFor(r drain.Rule, from, to nodestate.Revision) bool {
	changes := from.Version != to.Version || !slices.Equal(from.Args, to.Args)
	return changes && r.Drains(NeedsDrain(from, to))
}

// DrainRule is the cluster's rule, under the overrides of those keys.
func (s Settings) DrainRule(keys ...string) drain.Rule {
	rule := drain.Rule{When: s.Drain, Allow: s.Allow}
	for _, key := range keys {
		rule = rule.With(s.Overrides[key])
	}
	return rule
}

// WithOverrides returns the Overrides with those changed. An object has at most one, and an empty rule is none.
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

// TemplateKey names the kubelet that a DaemonSet asks for, so that an override does not outlast its change.
// It reads only fields that the API server stores as they are written.
func TemplateKey(set *appsv1.DaemonSet) string {
	var words []string
	for _, container := range set.Spec.Template.Spec.Containers {
		words = slices.Concat(words, []string{container.Image}, container.Command, container.Args)
		for _, variable := range container.Env {
			words = append(words, variable.Name, variable.Value)
		}
	}
	return part("DaemonSet/"+set.Name, []byte(strings.Join(words, "\x00")))
}

// LayerKey names one content of a ConfigMap of kubelet config, as Fresh does. A nil config is its absence.
func LayerKey(name string, config json.RawMessage) string {
	if config == nil {
		return name + absentPart
	}
	return part(name, config)
}

// OverrideKeys names the parts of the change that the node is yet to apply.
func (n Node) OverrideKeys() []string {
	keys := slices.Clone(n.Progress.Fresh)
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

// takesPods counts a node that bootlet has cordoned for a while, since it will again.
func takesPods(node *corev1.Node) bool {
	cordoner := drain.Holder(node.Annotations[names.CordonAnnotation])
	// These taints follow the cordon and the Ready condition, a moment later.
	derived := []string{corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	return kubeobject.IsNodeReady(node) && (!node.Spec.Unschedulable || cordoner == drain.Rollout || cordoner == drain.Reboot) &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(derived, taint.Key)
		})
}

func drainBlocker(outOfService []*corev1.Node, node *corev1.Node) string {
	if blocker := drain.Blocker(outOfService, node, drain.Rollout); blocker != nil && drain.HolderOf(node) != drain.Rollout {
		return drain.Awaited(blocker)
	}
	return ""
}
