package kubeletadmin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// SetDrainOverrides replaces the drain rules of single changes, whose keys come from rollout.TemplateKey or rollout.LayerKey.
// It writes the ConfigMap only if a rule differs.
func (a Admin) SetDrainOverrides(ctx context.Context, changed map[string]drain.Rule) error {
	return a.editDrainOverrides(ctx, func(rollout.Settings) map[string]drain.Rule { return changed })
}

// AddDrainOverrides is SetDrainOverrides, but merges each rule with the one that its change already has.
func (a Admin) AddDrainOverrides(ctx context.Context, added map[string]drain.Rule) error {
	return a.editDrainOverrides(ctx, func(current rollout.Settings) map[string]drain.Rule {
		changed := map[string]drain.Rule{}
		for key, rule := range added {
			changed[key] = current.Overrides[key].WithOverride(rule)
		}
		return changed
	})
}

func (a Admin) editDrainOverrides(ctx context.Context, changed func(rollout.Settings) map[string]drain.Rule) error {
	return a.patchSettings(ctx, func(current rollout.Settings) (*corev1.ConfigMap, error) {
		overrides := current.WithOverrides(changed(current))
		if maps.Equal(overrides, current.Overrides) {
			return nil, nil
		}
		text, err := json.Marshal(overrides)
		annotations := map[string]string{names.DrainOverridesAnnotation: string(text)}
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}, err
	})
}

// announceDrains prints the drains of the change with that key, and stores a.Allow as that change's drain rule.
// Call it before making the change, so that the controller has the rule for the first drain.
func (a Admin) announceDrains(ctx context.Context, key string, plans []drain.Plan) error {
	_, _ = fmt.Fprint(a.Out, describeDrains("the rollout will:", plans))
	return a.SetDrainOverrides(ctx, map[string]drain.Rule{key: {Allow: a.Allow}})
}

// describeDrains formats the plans under a heading. It returns "" if there are none.
func describeDrains(heading string, plans []drain.Plan) string {
	if len(plans) == 0 {
		return ""
	}
	lines := []string{heading}
	for _, plan := range plans {
		lines = append(lines, plan.Lines()...)
	}
	return strings.Join(lines, "\n  ") + "\n"
}

// checkDrains returns an error if a drain would evict pods that neither a.Allow nor the cluster's settings allow.
func (a Admin) checkDrains(view clusterView, plans []drain.Plan) error {
	return a.Allow.Or(view.cluster.Settings.Allow).Check(plans...)
}

// planTemplateDrains returns the drains that set's template would cause, and checks that they are allowed.
// when, if set, overrides the cluster's drain setting.
func (a Admin) planTemplateDrains(ctx context.Context, view clusterView, set *appsv1.DaemonSet, when string) ([]drain.Plan, error) {
	rule := view.cluster.Settings.DrainRule().WithOverride(drain.Rule{When: when})
	args := kubeletOf(set).Args
	var nodes []string
	for _, n := range view.nodeRollouts() {
		joinsPool := daemonSetName(n.node.Labels[names.PoolLabel]) == set.Name && set.Name != names.Kubelet
		if n.set == nil || n.set.Name != set.Name && !joinsPool || n.step.Away || !n.step.CanDrain {
			continue
		}
		// What only the node can know is assumed to be unchanged. The controller checks each drain again.
		config := view.cluster.ConfigOf(n.node)
		before := nodestate.Revision{Version: n.runningVersion(), Args: args, Config: config}
		if n.state == rollout.StateDone {
			before.Args = kubeletOf(n.set).Args
		}
		after := nodestate.Revision{Version: cmp.Or(rollout.VersionOf(set), before.Version), Args: args, Config: config}
		if rollout.WouldDrain(rule, before, after) {
			nodes = append(nodes, n.node.Name)
		}
	}
	plans, err := kube.DrainPlans(ctx, a.Client, nodes)
	return plans, cmp.Or(err, a.checkDrains(view, plans))
}

// planLayer returns the diff for a ConfigMap's new content, together with the drains that it would cause.
func (a Admin) planLayer(ctx context.Context, view clusterView, layer string, file ConfigFile) (ConfigDiff, error) {
	diff, err := view.diffLayer(layer, file)
	if err != nil {
		return diff, err
	}
	var nodes []string
	for _, n := range diff.Nodes {
		if n.Drained && !rollout.IsAway(findByName(view.objects.Nodes, n.Name)) {
			nodes = append(nodes, n.Name)
		}
	}
	if diff.Drains, err = kube.DrainPlans(ctx, a.Client, nodes); err != nil {
		return diff, err
	}
	if refusal := a.checkDrains(view, diff.Drains); refusal != nil {
		diff.Refusal = refusal.Error()
	}
	return diff, nil
}

// prepareLayerDrains checks and announces the drains that a ConfigMap's new content causes. An empty file means its deletion.
func (a Admin) prepareLayerDrains(ctx context.Context, view clusterView, layer string, file ConfigFile) error {
	diff, err := a.planLayer(ctx, view, layer, file)
	if err != nil {
		return err
	} else if diff.Refusal != "" {
		return errors.New(diff.Refusal)
	}
	return a.announceDrains(ctx, rollout.LayerKey(layer, file.config), diff.Drains)
}

// allowUnfinishedDrains adds a.Allow to the drain rule of every change that some node has not finished.
func (a Admin) allowUnfinishedDrains(ctx context.Context, view clusterView) error {
	changed := map[string]drain.Rule{}
	for _, n := range view.nodeRollouts() {
		if n.step.Progress.Done {
			continue
		}
		for _, key := range n.step.OverrideKeys() {
			changed[key] = drain.Rule{Allow: a.Allow}
		}
	}
	return a.AddDrainOverrides(ctx, changed)
}
