package rollout

import (
	"fmt"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// maxMinorsBehind is Kubernetes' own limit.
const maxMinorsBehind = 3

// Bounds are what a kubelet's version must keep to.
type Bounds struct {
	// APIServers are their versions. Those that cannot be read bound nothing.
	APIServers []string
	Purged     []string
}

// Check says why a kubelet may not run. As in Kubernetes, patch releases do not count towards the skew.
func (b Bounds) Check(kubelet string) error {
	kubelet = strings.TrimPrefix(kubelet, "v")
	own, err := utilversion.ParseGeneric(kubelet)
	if err != nil {
		return fmt.Errorf("%.40q is not a kubelet's version", kubelet)
	}
	if slices.Contains(b.Purged, kubelet) {
		return fmt.Errorf("kubelet %s is purged", kubelet)
	}
	for _, server := range slices.Sorted(slices.Values(b.APIServers)) {
		api, err := utilversion.ParseGeneric(server)
		if err != nil {
			continue
		}
		if behind := minor(api) - minor(own); behind < 0 {
			return fmt.Errorf("kubelet %s is newer than the API server %s: upgrade the control plane first", kubelet, api)
		} else if behind > maxMinorsBehind {
			return fmt.Errorf("kubelet %s is more than %d minors behind the API server %s", kubelet, maxMinorsBehind, api)
		}
	}
	return nil
}

func minor(version *utilversion.Version) int { return int(version.Major())*1000 + int(version.Minor()) }

func sameMinor(a, b string) bool {
	first, errA := utilversion.ParseGeneric(a)
	second, errB := utilversion.ParseGeneric(b)
	return errA == nil && errB == nil && minor(first) == minor(second)
}

// Fallbacks leaves out the revisions that are out of bounds. The first stays until another is proven: it is the node's kubelet.
func (b Bounds) Fallbacks(revisions []nodestate.Revision) []nodestate.Revision {
	if len(revisions) == 0 {
		return nil
	}
	refused := func(r nodestate.Revision) bool { return b.Check(r.Version) != nil }
	return append(revisions[:1:1], slices.DeleteFunc(slices.Clone(revisions[1:]), refused)...)
}

// NeedsDrain holds for a change of minor, and for one after which running containers would be on the wrong CPUs or memory.
func NeedsDrain(from, to nodestate.Revision) bool {
	placementChanges := kubeletconfig.Placement(from.Args, from.Config) != kubeletconfig.Placement(to.Args, to.Config)
	return placementChanges || !sameMinor(from.Version, to.Version)
}
