package operation

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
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
	// The settings hold only the config that the kubelets were installed with. checkKubeletConfigs checks the present ones.
	checked := goal
	checked.Kubelet.Config = nil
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
	err = errors.Join(p.checkVersions(path, goal, versionChanges), checkBundles(u.Bundles, path), p.checkAllowFrom(goal.Firewall))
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
	p.addHealthCheck()
	if versionChanges {
		p.addStep(v1alpha1.Step{Name: "Fetch images and kubelets on the control plane", Action: v1alpha1.Fetch}, p.controlPlane...)
		p.addWorkersStep(v1alpha1.Step{Name: "Fetch images and kubelets on the workers", Action: v1alpha1.Fetch})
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
		if err := p.addVersionSteps(settings, next, versionChanges, version == goal.KubernetesVersion); err != nil {
			return err
		}
		settings = Settings{Applied: next}
	}
	if len(u.Bundles) > 0 {
		p.addStep(v1alpha1.Step{Name: "Remove the bundles", Action: v1alpha1.Tidy}, slices.Concat(p.controlPlane, p.workers)...)
	}
	return nil
}

// addVersionSteps appends the steps that bring all components to the next settings and version, in the order that the skew policy requires.
func (p *planner) addVersionSteps(settings Settings, next config.Cluster, versionChanges, isLast bool) error {
	version, to := next.KubernetesVersion, ""
	if versionChanges {
		to = " to " + version
	}
	var etcdChanges, certsChange bool
	for _, base := range settings.Bases() {
		changes, err := upgrade.EtcdChanges(base, next)
		if err != nil {
			return err
		}
		etcdChanges = etcdChanges || changes
		certsChange = certsChange || !slices.Equal(base.ExtraSANs, next.ExtraSANs) || base.Certificates != next.Certificates ||
			base.VirtualIP != next.VirtualIP || base.Profile != next.Profile
	}
	for _, name := range p.controlPlane {
		if etcdChanges {
			title := "Move etcd and the certificates on " + name
			p.addStep(v1alpha1.Step{Name: title, Action: v1alpha1.Configure, Version: version, Etcd: true}, name)
		} else if certsChange {
			p.addStep(v1alpha1.Step{Name: "Reissue the certificates on " + name, Action: v1alpha1.Configure, Version: version}, name)
		}
	}
	changes, err := settings.objectChanges(next)
	if err != nil {
		return err
	}
	kubelet := v1alpha1.Object{Kind: "DaemonSet", Namespace: names.Namespace, Name: names.Kubelet}
	objects := objectsOf(changes)
	for _, object := range objects {
		switch {
		case object == kubelet: // it has its own step, below
		case object.Kind == "ConfigMap":
			p.addStep(v1alpha1.Step{Name: "Update ConfigMap " + object.Name, Action: v1alpha1.Roll, Version: version, Object: &object})
		case object.Name == "coredns" || object.Name == names.Controller: // their versions are their own
			p.addStep(v1alpha1.Step{Name: "Roll " + object.Name, Action: v1alpha1.Roll, Version: version, Object: &object})
		default:
			p.addStep(v1alpha1.Step{Name: "Roll " + object.Name + to, Action: v1alpha1.Roll, Version: version, Object: &object})
		}
	}
	if isLast {
		p.addHostSteps(next, versionChanges)
	}
	if versionChanges || slices.Contains(objects, kubelet) {
		drains := p.kubeletDrains(settings.Applied, next, versionChanges)
		title := "Roll the kubelets" + to
		p.addStep(v1alpha1.Step{Name: title, Action: v1alpha1.RollKubelets, Version: version, Object: &kubelet, Drains: drains})
	}
	record := v1alpha1.Step{Name: "Record the settings of " + version, Action: v1alpha1.Record, Version: version}
	// While only some nodes have changed their pod network, these cannot pass. At the end they must.
	if isLast && p.changesPodNetwork(next) && !next.KubeProxy.Disabled && !next.CoreDNS.Disabled {
		record.RequiredChecks = []string{string(checks.Service), string(checks.DNS)}
	}
	p.addStep(record, p.controlPlane...)
	return nil
}

// objectsOf lists each changed object once, at its last position: the changes from the applied settings come last, in the right order.
func objectsOf(changes []upgrade.Change) (objects []v1alpha1.Object) {
	for _, change := range changes {
		objects = append(slices.DeleteFunc(objects, func(o v1alpha1.Object) bool { return o == objectOf(change) }), objectOf(change))
	}
	return objects
}

// checkVersions refuses a path that would downgrade an API server or break the kubelets' skew, and flags that the goal's version lacks.
func (p *planner) checkVersions(path []string, goal config.Cluster, versionChanges bool) error {
	for _, server := range p.APIServers {
		if at, first := parseVersion(server), parseVersion(path[0]); at.Major() == first.Major() && at.Minor() > first.Minor() {
			return hint.Errorf("an API server is at %s already, and cannot go back to %s", server, path[0]).
				Fix("finish the upgrade to its version first")
		}
	}
	if !versionChanges {
		return nil
	}
	pools, running := map[string]string{}, map[string]string{}
	var problems []error
	for _, set := range p.DaemonSets {
		if pool, ok := strings.CutPrefix(set.Name, names.PoolPrefix); ok && rollout.VersionOf(set) != "" {
			pools[pool] = rollout.VersionOf(set)
		}
		if set.Name == names.Kubelet || slices.Contains(names.ControlPlane(), set.Name) {
			problems = append(problems, p.checkFlags(set, goal))
		}
	}
	for _, n := range p.Nodes {
		running[n.Name] = n.Kubelet
	}
	return errors.Join(append(problems, upgrade.CheckSkew(path, pools, running), p.checkKubeletConfigs(goal.KubernetesVersion))...)
}

// checkKubeletConfigs refuses a feature gate with which a kubelet of that version would not start. It names the first node that
// has one.
func (p *planner) checkKubeletConfigs(version string) error {
	checked := map[string]bool{}
	for _, n := range p.Nodes {
		if n.OwnKubelet || checked[string(n.KubeletConfig)] {
			continue
		}
		checked[string(n.KubeletConfig)] = true
		for _, problem := range kubeletconfig.VersionProblems(version, n.KubeletConfig) {
			if strings.HasPrefix(problem.Path, "featureGates.") {
				return hint.Errorf("the kubelet config of node %s: %w", n.Name, problem).Fix("take that out first, with 'bootlet kubelet config apply'")
			}
		}
	}
	return nil
}

// checkFlags refuses a DaemonSet's flags that the goal's version lacks. It merges the new settings first, since they may remove a flag.
func (p *planner) checkFlags(set *appsv1.DaemonSet, goal config.Cluster) error {
	live, err := json.Marshal(set)
	if err == nil {
		live, err = p.Settings.Merge(v1alpha1.Object{Kind: "DaemonSet", Namespace: set.Namespace, Name: set.Name}, live, goal)
	}
	var merged appsv1.DaemonSet
	if err == nil {
		err = json.Unmarshal(live, &merged)
	}
	return cmp.Or(err, upgrade.CheckFlags(goal.KubernetesVersion, merged))
}

// parseVersion parses a version, and returns 0.0 if it cannot.
func parseVersion(version string) *utilversion.Version {
	if parsed, err := utilversion.ParseGeneric(version); err == nil {
		return parsed
	}
	return utilversion.MajorMinor(0, 0)
}

// checkBundles refuses bundles that miss a version on the path, since an upgrade with no network would stop halfway.
func checkBundles(bundles []v1alpha1.Binary, path []string) error {
	for _, version := range path {
		if len(bundles) > 0 && !slices.ContainsFunc(bundles, func(b v1alpha1.Binary) bool { return b.Version == version }) {
			return hint.Errorf("the upgrade goes through %s, and no bundle holds that version", version).
				Fix("give one --bundle for each of %s", strings.Join(path, ", "))
		}
	}
	return nil
}
