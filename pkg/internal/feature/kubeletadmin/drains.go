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

// SetDrainOverrides gives single changes a rule of their own, by rollout.TemplateKey or LayerKey. It writes only if that changes anything.
func (a Admin) SetDrainOverrides(ctx context.Context, changed map[string]drain.Rule) error {
	return a.editDrainOverrides(ctx, func(rollout.Settings) map[string]drain.Rule { return changed })
}

// AddDrainOverrides lays rules over those that the same changes have already.
func (a Admin) AddDrainOverrides(ctx context.Context, added map[string]drain.Rule) error {
	return a.editDrainOverrides(ctx, func(current rollout.Settings) map[string]drain.Rule {
		changed := map[string]drain.Rule{}
		for key, rule := range added {
			changed[key] = current.Overrides[key].With(rule)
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
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{names.DrainOverridesAnnotation: string(text)}}}, err
	})
}

// announceDrains lists a change's drains, and passes the command's flags on to the controller for that change alone.
// It must precede the change.
func (a Admin) announceDrains(ctx context.Context, key string, plans []drain.Plan) error {
	_, _ = fmt.Fprint(a.Out, describeDrains("the rollout will:", plans))
	return a.SetDrainOverrides(ctx, map[string]drain.Rule{key: {Allow: a.Allow}})
}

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

// checkDrains refuses what neither the command's flags nor the cluster's settings allow.
func (a Admin) checkDrains(s snapshot, plans []drain.Plan) error {
	return a.Allow.Or(s.cluster.Settings.Allow).Check(plans...)
}

// planSetDrains reads and checks the drains that come of giving a DaemonSet that template. when may override the drain setting.
func (a Admin) planSetDrains(ctx context.Context, s snapshot, set *appsv1.DaemonSet, when string) ([]drain.Plan, error) {
	rule := s.cluster.Settings.DrainRule().With(drain.Rule{When: when})
	args := rollout.KubeletContainer(&set.Spec.Template.Spec).Args
	var nodes []string
	for _, n := range s.standings() {
		joinsPool := setName(n.node.Labels[names.PoolLabel]) == set.Name && set.Name != names.Kubelet
		if n.set == nil || n.set.Name != set.Name && !joinsPool || n.step.Away || !n.step.CanDrain {
			continue
		}
		// What only the node can know is taken as unchanged. The controller checks each drain again.
		config := s.cluster.ConfigOf(n.node)
		before := nodestate.Revision{Version: n.running(), Args: args, Config: config}
		if n.state == rollout.StateDone {
			before.Args = rollout.KubeletContainer(&n.set.Spec.Template.Spec).Args
		}
		if rollout.DrainsFor(rule, before, nodestate.Revision{Version: cmp.Or(rollout.VersionOf(set), before.Version), Args: args, Config: config}) {
			nodes = append(nodes, n.node.Name)
		}
	}
	plans, err := kube.DrainPlans(ctx, a.Client, nodes)
	return plans, cmp.Or(err, a.checkDrains(s, plans))
}

// planLayer is the diff of a ConfigMap's new content, with its drains.
func (a Admin) planLayer(ctx context.Context, s snapshot, layer string, file ConfigFile) (ConfigDiff, error) {
	diff, err := s.diffLayer(layer, file)
	if err != nil {
		return diff, err
	}
	var nodes []string
	for _, n := range diff.Nodes {
		if n.Drained && !rollout.IsAway(named(s.objects.Nodes, n.Name)) {
			nodes = append(nodes, n.Name)
		}
	}
	if diff.Drains, err = kube.DrainPlans(ctx, a.Client, nodes); err != nil {
		return diff, err
	}
	if refusal := a.checkDrains(s, diff.Drains); refusal != nil {
		diff.Refusal = refusal.Error()
	}
	return diff, nil
}

// prepareLayerDrains checks and announces the drains of a ConfigMap's new content. An empty file is its deletion.
func (a Admin) prepareLayerDrains(ctx context.Context, s snapshot, layer string, file ConfigFile) error {
	diff, err := a.planLayer(ctx, s, layer, file)
	if err != nil {
		return err
	} else if diff.Refusal != "" {
		return errors.New(diff.Refusal)
	}
	return a.announceDrains(ctx, rollout.LayerKey(layer, file.config), diff.Drains)
}

// allowUnfinished extends the command's flags to the changes that nodes have yet to make.
func (a Admin) allowUnfinished(ctx context.Context, s snapshot) error {
	changed := map[string]drain.Rule{}
	for _, n := range s.standings() {
		if n.step.Progress.Done {
			continue
		}
		for _, key := range n.step.OverrideKeys() {
			changed[key] = drain.Rule{Allow: a.Allow}
		}
	}
	return a.AddDrainOverrides(ctx, changed)
}
