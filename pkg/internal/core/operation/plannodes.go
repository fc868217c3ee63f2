package operation

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// needsRuntimeTrial reports whether the runtime that bootlet has installed on a node would change.
func (p *planner) needsRuntimeTrial(n Node, next config.Cluster) bool {
	return n.Runtime != nil && (*n.Runtime != next.RuntimeVersions() || p.isOutdated(n, next, func(c config.Cluster) config.NodeSettings {
		return config.NodeSettings{Access: c.Access}
	}))
}

// isOutdated reports whether a node may lack the part of the next settings that part selects. A node that was away during
// an earlier Operation reports settings that none of the known ones explain.
func (p *planner) isOutdated(n Node, next config.Cluster, part func(config.Cluster) config.NodeSettings) bool {
	bases := p.Settings.Bases()
	known := n.SettingsDigest == "" ||
		slices.ContainsFunc(bases, func(base config.Cluster) bool { return base.NodeSettings().Digest() == n.SettingsDigest })
	return !known || slices.ContainsFunc(bases, func(base config.Cluster) bool { return !sameJSON(part(base), part(next)) })
}

// nodesToUpdate returns the nodes that must apply the next settings, in the order of their steps: those that get a step each,
// and the workers that share one. A node has its own step if it is in the control plane, or if its runtime goes on trial.
func (p *planner) nodesToUpdate(next config.Cluster) (single []Node, together []string) {
	byName := map[string]Node{}
	for _, n := range p.Nodes {
		byName[n.Name] = n
	}
	// Workers get the registries' passwords from the control plane, so that comes first.
	for _, name := range slices.Concat(p.controlPlane, p.workers) {
		n := byName[name]
		switch outdated := p.isOutdated(n, next, config.Cluster.NodeSettings); {
		case p.needsRuntimeTrial(n, next), outdated && n.ControlPlane:
			single = append(single, n)
		case outdated:
			together = append(together, name)
		}
	}
	return single, together
}

// addHostSteps appends the steps that bring each node's host, and the add-ons, to the next settings. The add-ons may need the hosts'
// new mirrors or network, so they come last. But a host can remove the rules of NetworkPolicy only after the pod that writes them.
func (p *planner) addHostSteps(next config.Cluster, versionChanges bool) {
	if !next.EnforcesNetworkPolicy() && slices.ContainsFunc(p.Settings.Bases(), config.Cluster.EnforcesNetworkPolicy) {
		p.addAddonsStep(next, versionChanges)
		p.addSettingsSteps(next)
	} else {
		p.addSettingsSteps(next)
		p.addAddonsStep(next, versionChanges)
	}
}

func (p *planner) addAddonsStep(next config.Cluster, versionChanges bool) {
	otherAddons := slices.ContainsFunc(p.Settings.Bases(), func(base config.Cluster) bool { return !manifest.SameAddons(base, next) })
	step := v1alpha1.Step{Name: "Update the add-ons", Action: v1alpha1.ApplyAddons, Version: next.KubernetesVersion}
	step.Switched = p.switchedAddons(next)
	for _, name := range step.Switched {
		if next.IsDisabled(name) {
			step.Name += ", and delete " + name + " with its ConfigMap"
		}
	}
	if otherAddons || len(step.Switched) > 0 || versionChanges && len(manifest.AddonImages(next)) > 0 {
		p.addStep(step, p.controlPlane[0])
	}
}

// switchedAddons names kube-proxy and CoreDNS, if the next settings turn them on or off.
func (p *planner) switchedAddons(next config.Cluster) []string {
	return slices.DeleteFunc([]string{names.KubeProxy, names.CoreDNS}, func(name string) bool {
		return !slices.ContainsFunc(p.Settings.Bases(), func(base config.Cluster) bool { return base.IsDisabled(name) != next.IsDisabled(name) })
	})
}

func (p *planner) changesEndpoint(next config.Cluster) bool {
	return slices.ContainsFunc(p.Settings.Bases(), func(base config.Cluster) bool { return base.Endpoint != next.Endpoint })
}

// checkNoneAway refuses a change of the endpoint while a node is away, since that node would keep the old one.
func (p *planner) checkNoneAway(next config.Cluster) error {
	if i := slices.IndexFunc(p.Nodes, func(n Node) bool { return n.Away }); i >= 0 && p.changesEndpoint(next) {
		return hint.Errorf("node %s is away, and would not learn of the new endpoint", p.Nodes[i].Name).
			Fix("bring it back, or remove it with 'bootlet node remove'")
	}
	return nil
}

func (p *planner) addSettingsSteps(next config.Cluster) {
	step := v1alpha1.Step{Action: v1alpha1.ApplySettings, Version: next.KubernetesVersion}
	effect := ""
	if p.changesPodNetwork(next) {
		effect = ", and restart each pod that is not on the host's network"
	}
	single, together := p.nodesToUpdate(next)
	for _, n := range single {
		if step.Name = "Apply the settings on " + n.Name + effect; p.needsRuntimeTrial(n, next) {
			step.Name = fmt.Sprintf("Try %s on %s%s", next.RuntimeVersions(), n.Name, effect)
		}
		p.addStep(step, n.Name)
	}
	if len(together) > 0 {
		step.Name = "Apply the settings on the workers" + effect
		p.addStep(step, together...)
	}
}

// checkAllowFrom refuses a firewall that would shut a node out.
func (p *planner) checkAllowFrom(firewall config.Firewall) error {
	for _, n := range p.Nodes {
		if address, err := netip.ParseAddr(n.Address); err == nil && !firewall.Allows(address) {
			return hint.Errorf("no range of firewall.allowFrom contains %s, the address of node %s", address, n.Name).Fix("add one that does")
		}
	}
	return nil
}

func (p *planner) changesPodNetwork(next config.Cluster) bool {
	return slices.ContainsFunc(p.Settings.Bases(), func(base config.Cluster) bool { return base.PodNetwork != next.PodNetwork })
}

// addAddonRestarts appends a restart of each of the cluster's add-ons other than kube-proxy and CoreDNS.
func (p *planner) addAddonRestarts() {
	objects, _ := manifest.AddonObjects(p.Settings.Applied) // the applied settings have been rendered before
	for _, o := range objects {
		if o.GetKind() == "DaemonSet" || o.GetKind() == "Deployment" {
			object := v1alpha1.Object{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
			p.addStep(v1alpha1.Step{Name: "Restart " + object.Name, Action: v1alpha1.Restart, Object: &object})
		}
	}
}
