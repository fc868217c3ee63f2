package operation

import (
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
		if versionChanges {
			after.Version = next.KubernetesVersion
		}
		if n.RolloutCanDrain && rollout.WouldDrain(p.drainRule, before, after) {
			plans = append(plans, drain.Plan{Node: n.Name})
		}
	}
	if versionChanges {
		p.kubeletVersion = next.KubernetesVersion
	}
	return plans
}

// describeDrains adds to each planned drain the pods that it would delete. It refuses drains that delete more than the Job allows.
func (p *planner) describeDrains(job v1alpha1.Job) error {
	var plans []drain.Plan
	for _, name := range p.DrainedNodes() {
		plans = append(plans, p.Drains[name])
	}
	if err := p.drainRule.Check(plans...); err != nil && job.Upgrade != nil {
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
