package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// canaryManifestPath returns where to write the canary's manifest. It is empty if the kubelet has no directory of static pods.
func canaryManifestPath(settings nodestate.Settings) string {
	if dir := health.StaticPodDir(settings); dir != "" {
		return filepath.Join(dir, "bootlet-canary.yaml")
	}
	return ""
}

// canaryPod is a static pod that shows whether the kubelet of one term in the seat can start pods.
type canaryPod struct {
	term seat.Instant
	name string
	ran  bool
}

// runCanaryPod writes the canary's manifest, and reports whether its container has run in this term. It removes
// the pod once it has. A node with no directory of static pods passes.
func (a *agent) runCanaryPod(ctx context.Context, term seat.Instant) (ran bool, err error) {
	if a.canary.term != term {
		// Each term gets a new name: a kubelet starts no static pod until it has cleaned up the last one of that name.
		a.canary = canaryPod{term: term, name: names.CanaryPodPrefix + strings.ToLower(rand.Text()[:5])}
	}
	if a.canary.ran || a.canaryPath == "" {
		return true, nil
	}
	manifest, err := manifest.Fill("canary.yaml", struct{ Name, Image string }{a.canary.name, a.settings.PauseImage})
	if err != nil {
		return false, err
	}
	// The file is touched at each call. A starting kubelet misses a file written before its watch began, and rescans only after 20 s.
	if err := errors.Join(fsutil.WriteFile(a.canaryPath, manifest, 0o600), os.Chtimes(a.canaryPath, time.Now(), time.Now())); err != nil {
		return false, err
	}
	containers, err := a.runtime.Containers(ctx, names.Namespace)
	if !slices.ContainsFunc(containers, func(c cri.Container) bool { return c.Running && strings.HasPrefix(c.PodName, a.canary.name) }) {
		return false, err
	}
	a.canary.ran = true
	return true, a.removeCanary(ctx)
}

// removeCanary removes the canary's manifest and stops its container. A kubelet that has just started may take two minutes to stop it.
func (a *agent) removeCanary(ctx context.Context) error {
	if _, err := os.Stat(a.canaryPath); err != nil {
		return nil
	}
	containers, _ := a.runtime.Containers(ctx, names.Namespace) // without a runtime, the kubelet is left to do it
	errs := []error{fsutil.Remove(a.canaryPath)}
	for _, c := range containers {
		if c.Running && strings.HasPrefix(c.PodName, names.CanaryPodPrefix) {
			errs = append(errs, a.runtime.Stop(ctx, c.ID, time.Second))
		}
	}
	return errors.Join(errs...)
}
