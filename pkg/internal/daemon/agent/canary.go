package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const canaryPrefix = "bootlet-canary-"

// canaryManifest is empty on an adopted node whose kubelet has no directory of static pods.
func canaryManifest(settings nodestate.Settings) string {
	var config struct{ StaticPodPath string }
	_ = json.Unmarshal(settings.KubeletConfig, &config) // what cannot be read is not set
	dir := config.StaticPodPath
	if settings.Adopted() {
		flag, _ := kubeletconfig.Flags(settings.Adoption.Flags).Get("pod-manifest-path")
		dir = cmp.Or(flag, dir)
	}
	// A kubelet that finds no directory at its start is slow to notice one later.
	if !filepath.IsAbs(dir) || fsutil.MkdirAll(dir, 0o755) != nil {
		return ""
	}
	return filepath.Join(dir, "bootlet-canary.yaml")
}

// canary is a static pod that shows whether one tenure's kubelet can start pods.
type canary struct {
	tenure seat.Instant
	name   string
	ran    bool
}

// flyCanary puts the pod in place, and takes it away once it has run.
func (a *agent) flyCanary(ctx context.Context, tenure seat.Instant) (ran bool, err error) {
	if a.canary.tenure != tenure {
		// A kubelet starts no static pod while it is not done with another of that name.
		a.canary = canary{tenure: tenure, name: canaryPrefix + strings.ToLower(rand.Text()[:5])}
	}
	if a.canary.ran || a.canaryPath == "" {
		return true, nil
	}
	manifest, err := manifest.Fill("canary.yaml", struct{ Name, Image string }{a.canary.name, a.settings.PauseImage})
	if err != nil {
		return false, err
	}
	// A starting kubelet misses a file that comes before its watch, and would look again only after 20 s.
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

// removeCanary also stops it: a kubelet that has just started may sit on a removed pod for two minutes.
func (a *agent) removeCanary(ctx context.Context) error {
	if _, err := os.Stat(a.canaryPath); err != nil {
		return nil
	}
	containers, _ := a.runtime.Containers(ctx, names.Namespace) // without a runtime, the kubelet is left to do it
	errs := []error{fsutil.Remove(a.canaryPath)}
	for _, c := range containers {
		if c.Running && strings.HasPrefix(c.PodName, canaryPrefix) {
			errs = append(errs, a.runtime.Stop(ctx, c.ID, time.Second))
		}
	}
	return errors.Join(errs...)
}
