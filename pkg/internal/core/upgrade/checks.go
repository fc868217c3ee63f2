package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckSkew refuses an upgrade path on which a kubelet would be outside the version skew. pools holds the version of each pool
// that pins one, which must suit the whole path. kubelets holds each node's present version, if any, which must suit only the
// first step: after that the node runs the version of the cluster or of its pool.
func CheckSkew(path []string, pools, kubelets map[string]string) error {
	var problems []error
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		if err := checkKubeletOnPath(pools[pool], path); err != nil {
			problems = append(problems, hint.Errorf("pool %s: %w", pool, err).
				Fix("move it first, with 'bootlet kubelet upgrade VERSION --pool %s'", pool))
		}
	}
	nodes := map[string][]string{}
	for node, version := range kubelets {
		if version != "" {
			nodes[version] = append(nodes[version], node)
		}
	}
	for _, version := range slices.Sorted(maps.Keys(nodes)) {
		if err := checkKubeletOnPath(version, path[:min(1, len(path))]); err != nil {
			who := "node " + slices.Min(nodes[version])
			if others := len(nodes[version]) - 1; others > 0 {
				who += fmt.Sprintf(" and %d more", others)
			}
			problems = append(problems, hint.Errorf("%s: %w", who, err).
				Fix("bring the kubelets to the cluster's version first, with 'bootlet kubelet upgrade VERSION'"))
		}
	}
	return errors.Join(problems...)
}

// checkKubeletOnPath returns an error for the first API server version on the path that a kubelet version cannot be used with.
func checkKubeletOnPath(kubelet string, path []string) error {
	for _, hop := range path {
		if err := (rollout.VersionBounds{APIServers: []string{hop}}).Check(kubelet); err != nil {
			return err
		}
	}
	return nil
}

// CheckFlags refuses the flags and feature gates with which a DaemonSet's program would not start at that version.
// Where the settings change too, give it the merged DaemonSet: the merge may take the flag out.
func CheckFlags(version string, live appsv1.DaemonSet) error {
	known, err := versions.FlagsOf(version)
	if err != nil {
		return err
	}
	program := live.Name
	if strings.HasPrefix(program, names.PoolPrefix) {
		program = names.Kubelet
	}
	var problems []error
	for _, container := range live.Spec.Template.Spec.Containers {
		// Sidecars have other flags.
		if container.Name != program {
			continue
		}
		for name, value := range cmdline.Flags(slices.Concat(container.Command, container.Args)).All() {
			problems = append(problems, known.Check(program, name, value))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return hint.Wrap(err).Fix("take that out first: of the Cluster file's extraArgs if it is there, or else with 'kubectl -n %s edit ds %s'",
			names.Namespace, live.Name)
	}
	return nil
}

// oldestEtcdBefore36 is the first release that repairs the member lists with which etcd 3.6 would lose its quorum.
const oldestEtcdBefore36 = "3.5.26"

// CheckEtcdPath refuses a change of etcd's version that its upgrade guide does not allow.
func CheckEtcdPath(from, to string) error {
	if IsLaterMinor(from, to) {
		return hint.Errorf("etcd cannot go back from %s to %s", from, to).Fix("set etcd.version to a release of %s", MinorOf(from))
	}
	if IsLaterMinor(to, from) && utilversion.MustParseGeneric(from).LessThan(utilversion.MustParseGeneric(oldestEtcdBefore36)) {
		return hint.Errorf("etcd %s cannot be upgraded to %s", from, to).Fix("first set etcd.version to %s or a later patch", oldestEtcdBefore36)
	}
	return nil
}
