package reset

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func TestAnAdoptedNodeIsRefused(t *testing.T) {
	bySettings, byMark := newNode(t), newNode(t)
	settings := bySettings.SettingsFile()
	settings.Dir = statefile.Dir{bySettings.Path(nodestate.StateDir)}
	bySettings.must(settings.Write(nodestate.Settings{Adoption: &nodestate.Adoption{}}))
	byMark.write(host.AdoptedMark)
	for _, h := range []*fakeHost{bySettings, byMark} {
		before, plan := h.files(), h.survey(t.Context())
		wantIn(t, fmt.Sprint(plan.WriteText(io.Discard)), "bootlet eject")
		wantIn(t, fmt.Sprint(plan.Run(t.Context(), ui.NewReporter(io.Discard))), "bootlet eject")
		if !slices.Equal(h.files(), before) || len(h.calls) > 0 {
			t.Errorf("the host had %q, and is left with %q", h.calls, h.files())
		}
	}
}
