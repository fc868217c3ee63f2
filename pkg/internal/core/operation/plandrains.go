package operation

import (
	"cmp"
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// maxPodNames keeps the status of a large cluster's Operation within what etcd takes. Further pods are only counted.
const maxPodNames = 1000

// kubeletDrains lists the nodes that a rollout of the kubelet DaemonSet would drain, from one set of settings to the next. It
// also records the kubelets' new version for the next call.
func (p *planner) kubeletDrains(from, next config.Cluster, versionChanges bool) (plans []drain.Plan) {
	for _, n := range p.Nodes {
		before := nodestate.Revision{Version: n.Kubelet, Args: from.Kubelet.ExtraArgs, Config: n.KubeletConfig}
		if p.kubeletVersion != "" {
			before.Version = p.kubeletVersion
		}
		after := nodestate.Revision{Version: before.Version, Args: next.Kubelet.ExtraArgs, Config: n.KubeletConfig}
		// The ConfigMaps may override this patch, in which case the plan shows a drain that will not happen.
		if patch, err := jsonpatch.CreateMergePatch(orEmpty(from.Kubelet.Config), orEmpty(next.Kubelet.Config)); err == nil {
			after.Config, _ = jsonpatch.MergePatch(orEmpty(n.KubeletConfig), patch)
		}
		if versionChanges {
			after.Version = p.nextKubelet(next)
		}
		configDrains := !sameJSON(from.Kubelet.Config, next.Kubelet.Config) && p.drainRule.Drains(rollout.NeedsDrain(before, after))
		if n.RolloutCanDrain && (configDrains || rollout.WouldDrain(p.drainRule, before, after)) {
			plans = append(plans, drain.Plan{Node: n.Name})
		}
	}
	if versionChanges {
		p.kubeletVersion = next.KubernetesVersion
	}
	return plans
}

// nextKubelet returns the kubelets' version under the next settings. Only a rollback's plan has kubelets, which it returns to.
func (p *planner) nextKubelet(next config.Cluster) string {
	if len(p.Kubelets) > 0 {
		return p.Kubelets[0].Version
	}
	return next.KubernetesVersion
}

func orEmpty(config json.RawMessage) []byte { return []byte(cmp.Or(string(config), "{}")) }

// describeDrains adds to each planned drain the pods that it would delete. It refuses drains that delete more than the Job allows.
func (p *planner) describeDrains(job v1alpha1.Job) error {
	var plans []drain.Plan
	for _, name := range p.DrainedNodes() {
		plans = append(plans, p.Drains[name])
	}
	if err := p.drainRule.Check(plans...); err != nil && job.Reboot == nil {
		return hint.Wrap(err).Fix("or keep the pods where they are, with --drain %s", drain.Never)
	} else if err != nil {
		return err
	}
	left := maxPodNames
	for _, step := range p.Steps {
		for i, planned := range step.Drains {
			plan := p.Drains[planned.Node]
			plan.Node = planned.Node
			for _, pods := range []*drain.PodNames{&plan.EmptyDirPods, &plan.BarePods} {
				pods.Names = pods.Names[:min(left, len(pods.Names))]
				left -= len(pods.Names)
			}
			step.Drains[i] = plan
		}
	}
	return nil
}
