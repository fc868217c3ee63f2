package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// CheckSkew refuses a path on which a kubelet would fall out of the version skew.
//
// pools holds, by name, the version of each pool that has its own: these stay behind for the whole path.
// kubelets holds what each node runs now, which has only the first hop to bear, since the node then
// follows the cluster or its pool. A node with no version has no kubelet yet.
func CheckSkew(path []string, pools, kubelets map[string]string) error {
	var problems []error
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		if err := bears(pools[pool], path); err != nil {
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
		if err := bears(version, path[:min(1, len(path))]); err != nil {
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

// bears gives the reason of the first hop that a kubelet cannot be used with.
func bears(kubelet string, path []string) error {
	for _, hop := range path {
		if err := (rollout.Bounds{APIServers: []string{hop}}).Check(kubelet); err != nil {
			return err
		}
	}
	return nil
}
