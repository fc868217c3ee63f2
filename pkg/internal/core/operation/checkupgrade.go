package operation

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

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

// checkEtcdPath refuses a version of etcd that its members cannot move to.
func (p *planner) checkEtcdPath(goal config.Cluster) error {
	for _, base := range p.Settings.Bases() {
		if err := upgrade.CheckEtcdPath(base.EtcdVersion(), goal.EtcdVersion()); err != nil && goal.Etcd.External == nil {
			return err
		}
	}
	return nil
}
