package operation

import (
	"fmt"
	"path"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// DeprecatedAPI is a deprecated API that a client has used since an API server started.
type DeprecatedAPI struct {
	Group, Version, Resource string
	// RemovedIn is the first minor without it. It is empty if no removal is planned.
	RemovedIn string
}

// warnOfRemovedAPIs adds a warning for each API in use that an upgrade to that version removes.
func (p *planner) warnOfRemovedAPIs(version string) {
	var warnings []string
	for _, api := range p.Deprecated {
		if api.RemovedIn != "" && !upgrade.IsLaterMinor(api.RemovedIn, version) {
			warnings = append(warnings, ui.SafeLine(fmt.Sprintf("clients still use %s of %s, which Kubernetes %s removes",
				api.Resource, path.Join(api.Group, api.Version), api.RemovedIn)))
		}
	}
	slices.Sort(warnings)
	p.Warnings = append(p.Warnings, slices.Compact(warnings)...)
	for _, why := range p.UnreadMetrics {
		p.Warnings = append(p.Warnings, ui.SafeLine("it is unknown whether clients use APIs that this upgrade removes: "+why))
	}
}
