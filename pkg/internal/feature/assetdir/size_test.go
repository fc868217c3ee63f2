package assetdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestRenderWritesNothingThatIsTooLargeToRead(t *testing.T) {
	// A Cluster file gives as much with one anchor and its aliases.
	flags := func(count int, value string) []string {
		return slices.Repeat([]string{"--v=" + strings.Repeat(value, 10_000)}, count)
	}
	for name, edit := range map[string]func(*config.Cluster){
		"past the limit of a file":       func(c *config.Cluster) { c.Kubelet.ExtraArgs = flags(500, "x") },
		"past the limit of a Secret":     func(c *config.Cluster) { c.Kubelet.ExtraArgs = flags(110, "x") },
		"past the limit of a static pod": func(c *config.Cluster) { c.Scheduler.ExtraArgs = flags(60, "$") },
	} {
		dir := filepath.Join(t.TempDir(), "assets")
		err := Render(t.Context(), dir, testCluster(t, edit), noon())
		if _, statErr := os.Stat(dir); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") || statErr == nil {
			t.Errorf("%s: got %.200v, and the directory: %v", name, err, statErr)
		}
	}
	large := testCluster(t, func(c *config.Cluster) { c.Scheduler.ExtraArgs = flags(90, "x") })
	dir := rendered(t, large)
	objects(t, dir)
	testutil.NoError(t, Render(t.Context(), dir, large, noon()))
}
