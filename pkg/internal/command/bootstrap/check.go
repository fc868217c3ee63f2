package bootstrap

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// check reads the input and the host, and reports all their problems at once.
func (b *bootstrapper) check(ctx context.Context, step *ui.Step) (err error) {
	var problems []error
	if b.Render != nil {
		b.Cluster = *b.Render
	} else if b.Cluster, err = b.openAssets(); err != nil {
		return err
	}
	// An upgrade leaves the asset directory as it was.
	if stored, err := b.Node.Cluster(); err == nil && b.NoSettings {
		b.Cluster = stored
	}
	if b.setup, err = b.readSetup(); err != nil {
		return err
	}
	if b.setup.Phase != nodestate.Started {
		if err := checkSameCluster(b.assetPath(assetdir.TLSDir), b.Node.Path(nodestate.PKIDir)); err != nil {
			return err
		}
		return b.connectToPivoted()
	}
	if b.Render != nil {
		_, err := assetdir.Plan(b.AssetDir, b.Cluster, time.Now())
		problems = append(problems, err)
	}
	problems = append(problems, assetdir.CheckFiles(b.Cluster, assetdir.InstalledFrom(b.AssetDir, b.Cluster)))
	// Before the first render, the directory may hold the user's own manifests or nothing.
	if _, err := os.Stat(b.assetPath("manifests")); err == nil || b.Render == nil {
		b.objects, err = apply.Load(b.assetPath("manifests"))
		problems = append(problems, err)
	}

	ca := assetdir.ReadCA(b.AssetDir) // with none yet, nothing on the host is this cluster's
	err = b.Preflight(ctx, step, b.Cluster, preflight.ControlPlane, ca)
	return errors.Join(append(problems, err, b.UseBundle(ctx, b.FromBundle, manifest.Images(b.Cluster)))...)
}

// checkSameCluster refuses an asset directory of another cluster than the installed one.
// It compares the keys that have signed their tokens.
func checkSameCluster(givenDir, installedDir string) error {
	given, installed := assetdir.TokenKeys(givenDir), assetdir.TokenKeys(installedDir)
	if len(given) > 0 && len(installed) > 0 && !pki.ShareKey(given, installed) {
		return hint.Errorf("%s holds the keys of another cluster than the one that runs on this host", givenDir).
			Fix("give this cluster's --asset-dir, or start that one on another host")
	}
	return nil
}

// connectToPivoted reads the settings of a host that has pivoted, and connects to its API server and runtime.
func (b *bootstrapper) connectToPivoted() (err error) {
	if b.Settings, err = b.Node.Settings(); err != nil {
		return err
	}
	if err := b.Connect(); err != nil {
		return err
	}
	b.Runtime, err = cri.Dial(b.Settings.RuntimeSocket)
	return err
}

func (b *bootstrapper) assetPath(path ...string) string {
	return filepath.Join(append([]string{b.AssetDir}, path...)...)
}

// openAssets returns the cluster that is rendered in the asset directory, after checking the host's clock against it.
func (b *bootstrapper) openAssets() (config.Cluster, error) {
	assets, err := assetdir.Open(b.AssetDir)
	if errors.Is(err, fs.ErrNotExist) {
		return assets.Cluster, hint.Errorf("%s holds no rendered cluster", b.AssetDir).
			Fix("run 'bootlet render' first, or 'bootlet up' to do both")
	} else if err != nil {
		return assets.Cluster, err
	}
	return assets.Cluster, assets.CheckClock(time.Now())
}

// render renders the asset directory, and loads its manifests.
func (b *bootstrapper) render(ctx context.Context, _ *ui.Step) (err error) {
	if err := assetdir.Render(ctx, b.AssetDir, b.Cluster, time.Now()); err != nil {
		return err
	}
	if _, err := b.openAssets(); err != nil {
		return err
	}
	b.objects, err = apply.Load(b.assetPath("manifests"))
	return err
}
