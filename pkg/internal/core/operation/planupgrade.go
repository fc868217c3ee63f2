package operation

import (
	"errors"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// planUpgrade plans a change of the Kubernetes version, of the settings, or of both. It goes through one minor at a time.
func (p *planner) planUpgrade(u v1alpha1.Upgrade) error {
	applied := p.Settings.Applied
	p.Task = "Upgrade"
	p.drainRule = p.DrainRule.WithOverride(u.Rule)
	goal, err := TargetSettings(u, applied)
	if err != nil {
		return err
	}
	// A ConfigMap may override the settings' kubelet config, so checkKubeletConfigs checks an unchanged one on the nodes.
	checked := goal
	if sameJSON(goal.Kubelet.Config, applied.Kubelet.Config) {
		checked.Kubelet.Config = nil
	}
	if err := checked.ValidateNew(applied, manifest.CheckExtraArgs); err != nil {
		return err
	}
	// A change of settings alone leaves the kubelets' version as it is.
	versionChanges := u.Version != "" || goal.KubernetesVersion != applied.KubernetesVersion
	p.Task = "Reconfigure"
	if versionChanges {
		p.Task = "Upgrade to " + goal.KubernetesVersion
	}
	path, err := upgrade.Path(applied.KubernetesVersion, goal.KubernetesVersion, u.Via)
	if err != nil {
		return err
	}
	err = errors.Join(p.checkVersions(path, goal, versionChanges), checkBundles(u.Bundles, path), p.checkAllowFrom(goal.Firewall),
		p.checkEtcdPath(goal), p.checkNoneAway(goal))
	if err != nil {
		return err
	}
	p.Changes = HideFlagValues(upgrade.Diff(applied, goal))
	unchanged := len(p.Changes)+len(p.Settings.Unfinished) == 0
	if single, together := p.nodesToUpdate(goal); unchanged && !versionChanges && len(single)+len(together) == 0 {
		return nil
	}
	if goal.Profile != applied.Profile {
		p.Changes = append(p.Changes, "the kubelets of the present nodes keep their config: the manual's page on CIS has the profile's")
	}
	if upgrade.IsLaterMinor(goal.KubernetesVersion, applied.KubernetesVersion) {
		p.warnOfRemovedAPIs(goal.KubernetesVersion)
	}
	p.Before = &v1alpha1.Baseline{Passing: p.Passing}
	// After an aborted upgrade, the kubelets may be that upgrade's, and so not the ones to go back to.
	if p.Settings.UnfinishedVersion() == "" {
		p.Before.Kubelets = p.pinnedKubelets()
	}
	p.addHealthCheck()
	if versionChanges {
		p.addFetchSteps()
	}
	// With unchanged settings at most the kubelets change, and a backup would only displace one from before a real change.
	if !unchanged {
		p.addBackup()
	}
	settings := p.Settings
	for _, version := range path {
		next, err := SettingsAt(u, settings.Applied, version)
		if err != nil {
			return err
		}
		if upgrade.IsFirstHalf(next, settings.Applied) {
			return hint.Errorf("apiServer.extraArgs has --emulated-version, with which the API server would be older than the kubelets of %s",
				version).Fix("remove that flag from the settings; to stop while the old minor is emulated, pass --hold")
		}
		hasHalves := p.canEmulate(settings, next)
		if hasHalves {
			if settings, err = p.addFirstHalf(settings, next); err != nil {
				return err
			}
		}
		secondHalf := len(p.Steps)
		if err := p.addVersionSteps(settings, next, versionChanges, version == goal.KubernetesVersion); err != nil {
			return err
		}
		// If etcd's minor changes, its step is the first.
		if hasHalves || settings.CheckWayBack(settings.Applied) == nil && settings.Begin(next).CheckWayBack(settings.Applied) != nil {
			p.Steps[secondHalf].Irreversible = true
		}
		settings = Settings{Applied: next}
	}
	if len(u.Bundles) > 0 {
		p.addStep(v1alpha1.Step{Name: "Remove the bundles", Action: v1alpha1.Tidy}, slices.Concat(p.controlPlane, p.workers)...)
	}
	return nil
}

func (p *planner) addFetchSteps() {
	p.addStep(v1alpha1.Step{Name: "Fetch images and kubelets on the control plane", Action: v1alpha1.Fetch}, p.controlPlane...)
	p.addWorkersStep(v1alpha1.Step{Name: "Fetch images and kubelets on the workers", Action: v1alpha1.Fetch})
}

// pinnedKubelets returns the kubelets that the kubelet DaemonSet names by their checksums.
func (p *planner) pinnedKubelets() (pinned []v1alpha1.Binary) {
	for _, set := range p.DaemonSets {
		if set.Name != names.Kubelet || rollout.VersionOf(set) == "" {
			continue
		}
		for _, variable := range rollout.KubeletContainer(&set.Spec.Template.Spec).Env {
			if arch, found := strings.CutPrefix(variable.Name, nodestate.SHA256EnvPrefix); found && variable.Value != "" {
				pinned = append(pinned, v1alpha1.Binary{Version: rollout.VersionOf(set), Arch: strings.ToLower(arch), SHA256: variable.Value})
			}
		}
	}
	return pinned
}

// canEmulate reports whether next is of a new minor as which no API server has run yet. One that has may have stored what an
// emulating server cannot read.
func (p *planner) canEmulate(settings Settings, next config.Cluster) bool {
	applied := settings.Applied.KubernetesVersion
	hasRun := slices.ContainsFunc(p.APIServers, func(server string) bool { return upgrade.IsLaterMinor(server, applied) })
	return upgrade.IsLaterMinor(next.KubernetesVersion, applied) && !hasRun && settings.CheckWayBack(settings.Applied) == nil
}

// addFirstHalf appends the steps after which the control plane runs the programs of next as the applied minor.
// It returns the settings after them.
func (p *planner) addFirstHalf(settings Settings, next config.Cluster) (Settings, error) {
	version, minor := next.KubernetesVersion, upgrade.MinorOf(settings.Applied.KubernetesVersion)
	for _, name := range names.ControlPlane() {
		object := v1alpha1.Object{Kind: "DaemonSet", Namespace: names.Namespace, Name: name}
		title := "Roll " + name + " to " + version + ", emulating " + minor
		p.addStep(v1alpha1.Step{Name: title, Action: v1alpha1.Roll, Version: version, Object: &object, Emulates: minor})
	}
	half, err := upgrade.FirstHalf(settings.Applied, next)
	return settings.Begin(half), err
}

// addVersionSteps appends the steps that bring all components to the next settings and version, in the order that the skew policy requires.
func (p *planner) addVersionSteps(settings Settings, next config.Cluster, versionChanges, isLast bool) error {
	version, to := next.KubernetesVersion, ""
	if versionChanges {
		to = " to " + version
	}
	if err := p.addConfigureSteps(settings, next); err != nil {
		return err
	}
	changes, err := settings.objectChanges(next)
	if err != nil {
		return err
	}
	kubelet := v1alpha1.Object{Kind: "DaemonSet", Namespace: names.Namespace, Name: names.Kubelet}
	objects := objectsOf(changes)
	// A new kube-proxy uses the new endpoint, which the hosts test and set up first.
	isLate := func(o v1alpha1.Object) bool { return o.Name == names.KubeProxy && isLast && p.changesEndpoint(next) }
	p.addRollSteps(slices.DeleteFunc(slices.Clone(objects), func(o v1alpha1.Object) bool { return o == kubelet || isLate(o) }), version, to)
	if isLast {
		p.addHostSteps(next, versionChanges)
	}
	p.addRollSteps(slices.DeleteFunc(slices.Clone(objects), func(o v1alpha1.Object) bool { return !isLate(o) }), version, to)
	if isLast && p.changesEndpoint(next) {
		p.addStep(v1alpha1.Step{Name: "Publish the endpoint", Action: v1alpha1.PublishEndpoint, Version: version})
	}
	if versionChanges || slices.Contains(objects, kubelet) {
		drains := p.kubeletDrains(settings.Applied, next, versionChanges)
		title := "Roll the kubelets" + strings.Replace(to, version, p.nextKubelet(next), 1)
		p.addStep(v1alpha1.Step{Name: title, Action: v1alpha1.RollKubelets, Version: version, Object: &kubelet, Drains: drains})
	}
	record := v1alpha1.Step{Name: "Record the settings of " + version, Action: v1alpha1.Record, Version: version}
	// These cannot pass while only some nodes have changed their pod network, or before an add-on runs. At the end they must.
	if isLast && (p.changesPodNetwork(next) || len(p.switchedAddons(next)) > 0) && !next.KubeProxy.Disabled && !next.CoreDNS.Disabled {
		record.RequiredChecks = []string{string(checks.Service), string(checks.DNS)}
	}
	p.addStep(record, p.controlPlane...)
	return nil
}

// addConfigureSteps appends a step for each control-plane node, if the next settings change its etcd or its certificates.
func (p *planner) addConfigureSteps(settings Settings, next config.Cluster) error {
	var etcdChanges, certsChange bool
	for _, base := range settings.Bases() {
		changes, err := upgrade.EtcdChanges(base, next)
		if err != nil {
			return err
		}
		etcdChanges = etcdChanges || changes
		certsChange = certsChange || !slices.Equal(base.ExtraSANs, next.ExtraSANs) || base.Certificates != next.Certificates ||
			base.VirtualIP != next.VirtualIP || base.Endpoint != next.Endpoint || base.Profile != next.Profile
	}
	for _, name := range p.controlPlane {
		step := v1alpha1.Step{Action: v1alpha1.Configure, Version: next.KubernetesVersion, Etcd: etcdChanges}
		if step.Name = "Reissue the certificates on " + name; etcdChanges {
			step.Name = "Move etcd and the certificates on " + name
		}
		if etcdChanges || certsChange {
			p.addStep(step, name)
		}
	}
	return nil
}

// addRollSteps appends a step for each object. to ends the names of those that get the new version.
func (p *planner) addRollSteps(objects []v1alpha1.Object, version, to string) {
	for _, object := range objects {
		name := "Roll " + object.Name + to
		if object.Kind == "ConfigMap" {
			name = "Update ConfigMap " + object.Name
		} else if object.Name == names.CoreDNS || object.Name == names.Controller { // their versions are their own
			name = "Roll " + object.Name
		}
		p.addStep(v1alpha1.Step{Name: name, Action: v1alpha1.Roll, Version: version, Object: &object})
	}
}

// objectsOf lists each changed object once, at its last position: the changes from the applied settings come last, in the right order.
func objectsOf(changes []upgrade.Change) (objects []v1alpha1.Object) {
	for _, change := range changes {
		objects = append(slices.DeleteFunc(objects, func(o v1alpha1.Object) bool { return o == objectOf(change) }), objectOf(change))
	}
	return objects
}
