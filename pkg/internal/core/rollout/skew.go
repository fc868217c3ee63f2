package rollout

import (
	"fmt"
	"slices"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// maxMinorsBehind is the limit in Kubernetes' version skew policy.
const maxMinorsBehind = 3

// VersionBounds limit the kubelet versions that may run.
type VersionBounds struct {
	// APIServers are the versions of the API servers. One that cannot be parsed is ignored.
	APIServers []string
	Purged     []string
}

// Check refuses a kubelet version that is purged or outside the version skew. As in Kubernetes, patch releases do not count.
func (b VersionBounds) Check(kubelet string) error {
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
		if behind := minorNumber(api) - minorNumber(own); behind < 0 {
			return fmt.Errorf("kubelet %s is newer than the API server %s: upgrade the control plane first", kubelet, api)
		} else if behind > maxMinorsBehind {
			return fmt.Errorf("kubelet %s is more than %d minors behind the API server %s", kubelet, maxMinorsBehind, api)
		}
	}
	return nil
}

// minorNumber returns a number that grows by one with each minor release.
func minorNumber(version *utilversion.Version) int {
	return int(version.Major())*1000 + int(version.Minor())
}

func sameMinor(a, b string) bool {
	first, errA := utilversion.ParseGeneric(a)
	second, errB := utilversion.ParseGeneric(b)
	return errA == nil && errB == nil && minorNumber(first) == minorNumber(second)
}

// Fallbacks returns the revisions whose versions pass Check. The first always stays: it is the node's kubelet until another is proven.
func (b VersionBounds) Fallbacks(revisions []nodestate.Revision) []nodestate.Revision {
	if len(revisions) == 0 {
		return nil
	}
	refused := func(r nodestate.Revision) bool { return b.Check(r.Version) != nil }
	return append(revisions[:1:1], slices.DeleteFunc(slices.Clone(revisions[1:]), refused)...)
}

// NeedsDrain reports whether a change of kubelet needs a drain: it changes the minor, or how containers get their CPUs or memory.
func NeedsDrain(from, to nodestate.Revision) bool {
	managersBefore := kubeletconfig.ResourceManagerSettings(from.Args, from.Config)
	placementChanges := managersBefore != kubeletconfig.ResourceManagerSettings(to.Args, to.Config)
	return placementChanges || !sameMinor(from.Version, to.Version)
}
