package reset

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/host"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/statefile"
)

func TestAnAdoptedNodeIsRefused(t *testing.T) {
	bySettings, byMark := newNode(t), newNode(t)
	settings := node.SettingsFile()
	settings.Dir = statefile.Dir{bySettings.path(node.StateDir)}
	bySettings.must(settings.Write(node.Settings{Adoption: &node.Adoption{}}))
	byMark.write(host.AdoptedMark)
	for _, h := range []*fakeHost{bySettings, byMark} {
		before, plan := h.files(), h.survey(t.Context())
		wantIn(t, fmt.Sprint(plan.WriteText(io.Discard)), "bootlet eject")
		wantIn(t, fmt.Sprint(plan.Run(t.Context(), progress.New(io.Discard))), "bootlet eject")
		if !slices.Equal(h.files(), before) || len(h.calls) > 0 {
			t.Errorf("the host had %q, and is left with %q", h.calls, h.files())
		}
	}
}
