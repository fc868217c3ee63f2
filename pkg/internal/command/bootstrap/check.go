package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// check reads the input and the host, and reports all their problems at once.
func (r *run) check(ctx context.Context, step *ui.Step) (err error) {
	var problems []error
	if r.Render != nil {
		r.Cluster = *r.Render
	} else if r.Cluster, err = r.openAssets(); err != nil {
		return err
	}
	// An upgrade leaves the asset directory as it was.
	if kept, err := r.Node.Cluster(); err == nil && r.NoSettings {
		r.Cluster = kept
	}
	if r.setup, err = r.readSetup(); err != nil {
		return err
	}
	if r.setup.Phase != nodestate.Started {
		if err := checkSameCluster(r.asset(assetdir.TLSDir), r.Node.Path(nodestate.PKIDir)); err != nil {
			return err
		}
		return r.resume()
	}
	if r.Render != nil {
		_, err := assetdir.Plan(r.AssetDir, r.Cluster, time.Now())
		problems = append(problems, err)
	}
	problems = append(problems, assetdir.CheckFiles(r.Cluster, assetdir.InstalledFrom(r.AssetDir, r.Cluster)))
	// Before the first render, the directory may hold the user's own manifests or nothing.
	if _, err := os.Stat(r.asset("manifests")); err == nil || r.Render == nil {
		r.objects, err = apply.Load(r.asset("manifests"))
		problems = append(problems, err)
	}

	ca := assetdir.ReadCA(r.AssetDir) // with none yet, nothing on the host is this cluster's
	err = r.Preflight(ctx, step, r.Cluster, preflight.ControlPlane, ca)
	return errors.Join(append(problems, err, r.UseBundle(ctx, r.FromBundle, manifest.Images(r.Cluster)))...)
}

// checkSameCluster refuses the keys of another cluster than the one that runs. This key outlasts a rotation of the CA.
func checkSameCluster(givenDir, installedDir string) error {
	const key = "sa.pub"
	given, givenErr := os.ReadFile(filepath.Join(givenDir, key))
	installed, installedErr := os.ReadFile(filepath.Join(installedDir, key))
	if givenErr == nil && installedErr == nil && !bytes.Equal(given, installed) {
		return hint.Errorf("%s holds the keys of another cluster than the one that runs on this host", givenDir).
			Fix("give this cluster's --asset-dir, or start that one on another host")
	}
	return nil
}

// resume takes up a host that has pivoted. It needs nothing more from the asset directory.
func (r *run) resume() (err error) {
	if r.Settings, err = r.Node.Settings(); err != nil {
		return err
	}
	if err := r.Connect(); err != nil {
		return err
	}
	r.Runtime, err = cri.Dial(r.Settings.RuntimeSocket)
	return err
}

func (r *run) asset(path ...string) string {
	return filepath.Join(append([]string{r.AssetDir}, path...)...)
}

func (r *run) openAssets() (config.Cluster, error) {
	assets, err := assetdir.Open(r.AssetDir)
	if errors.Is(err, fs.ErrNotExist) {
		return assets.Cluster, hint.Errorf("%s holds no rendered cluster", r.AssetDir).
			Fix("run 'bootlet render' first, or 'bootlet up' to do both")
	} else if err != nil {
		return assets.Cluster, err
	}
	return assets.Cluster, assets.CheckClock(time.Now())
}

func (r *run) render(context.Context, *ui.Step) (err error) {
	if err := assetdir.Render(r.AssetDir, r.Cluster, time.Now()); err != nil {
		return err
	}
	if _, err := r.openAssets(); err != nil {
		return err
	}
	r.objects, err = apply.Load(r.asset("manifests"))
	return err
}
