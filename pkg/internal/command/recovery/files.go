package recovery

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// workDir is an asset directory that exists until the recovery has finished.
const workDir = nodestate.StateDir + "/recovery"

// fetch downloads the kubelet and the images, before anything that still runs is stopped.
func (r *recoverer) fetch(ctx context.Context, step *ui.Step) error {
	if err := r.chooseSpecs(ctx); err != nil {
		return err
	}
	err := r.InstallPrograms(ctx, step, manifest.Images(r.Cluster), func(ctx context.Context) error { return r.fetchKubelet(ctx, step) })
	if err != nil {
		return err
	}
	for name, s := range r.specs {
		r.specs[name] = r.resolveImage(ctx, step, s)
	}
	return nil
}

// fetchKubelet gets the last proven kubelet or, if that binary is not available, the release of its version.
func (r *recoverer) fetchKubelet(ctx context.Context, step *ui.Step) (err error) {
	r.kubelet = r.contents.Kubelet
	if proven, found := r.Node.ProvenKubelets().Last(); r.Backup == "" && found {
		r.kubelet = proven
	} else {
		r.kubelet.Version, r.kubelet.Config = cmp.Or(r.kubelet.Version, r.Cluster.KubernetesVersion), r.Settings.KubeletConfig
	}
	fetcher := r.Fetcher(step, "the kubelet")
	// The other control-plane nodes may be gone, and a recovery must not wait for them.
	fetcher.Peers.Addresses = nil
	// The node keeps its settings, which may name the site that a flag has replaced.
	fetcher.ReleaseURL = r.Cluster.ReleaseURL
	if _, err := fetcher.Store.Path(r.kubelet.SHA256); err == nil {
		return nil
	}
	if offline := r.Bundle; offline != nil {
		r.kubelet.Version, r.kubelet.SHA256 = offline.KubernetesVersion, offline.KubeletSHA256
		return nil
	}
	if r.kubelet.SHA256 != "" && fetcher.Kubelet(ctx, r.kubelet.Version, r.kubelet.SHA256) == nil {
		return nil
	}
	if r.kubelet.SHA256, err = fetcher.KubeletSHA256(ctx, r.kubelet.Version, runtime.GOARCH); err != nil {
		return err
	}
	return fetcher.Kubelet(ctx, r.kubelet.Version, r.kubelet.SHA256)
}

// stopOldControlPlane stops the units and the control plane, copies the host's files, and removes the checkpoints and
// static pods that would start it again after a reboot. Workloads keep running.
func (r *recoverer) stopOldControlPlane(ctx context.Context, step *ui.Step) error {
	// From here on the host is this cluster's, for the checks of a later run.
	if err := r.writeJournal(); err != nil {
		return err
	}
	for _, unit := range host.Units() {
		if err := systemd.Stop(ctx, unit); err != nil {
			return err
		}
	}
	if err := r.copyHostFiles(); err != nil {
		return err
	}
	var errs []error
	for _, name := range names.ControlPlane() {
		for _, path := range r.Node.CheckpointDirs().Sub(name + ".json") {
			errs = append(errs, fsutil.Remove(path))
		}
		errs = append(errs, staticpod.Remove(r.Node.Path(nodestate.StaticPodDir, name+"-checkpoint.yaml"), step.Warn))
	}
	if !r.state.ExternalEtcd {
		errs = append(errs, staticpod.Remove(r.Node.Path(nodestate.EtcdManifest), step.Warn))
	}
	errs = append(errs, r.Node.RemoveStepState(), r.Runtime.RemoveJobs(ctx), r.StopControlPlane(ctx, !r.state.ExternalEtcd))
	r.stoppedAt = time.Now()
	return errors.Join(errs...)
}

// copyHostFiles copies the state files and keys to the journal's replacedDir.
// It does so once, so that they are from before the first attempt.
func (r *recoverer) copyHostFiles() error {
	dir := r.journal.replacedDir()
	if r.Node.Has(dir) {
		return nil
	}
	pending := r.Node.Path(dir + ".partial")
	if err := fsutil.MkdirAll(pending, 0o700); err != nil {
		return err
	}
	var errs []error
	for _, stateDir := range slices.Backward(r.Node.StateDirs()) {
		states, _ := filepath.Glob(filepath.Join(stateDir, "*.json")) // the pattern is valid
		for _, path := range append(states, filepath.Join(stateDir, "checkpoints")) {
			errs = append(errs, copyTree(path, filepath.Join(pending, filepath.Base(path))))
		}
	}
	errs = append(errs, copyTree(r.Node.Path(nodestate.KubernetesDir), filepath.Join(pending, "kubernetes")),
		copyTree(r.Node.Path(nodestate.KubeletPKIDir), filepath.Join(pending, "kubelet-pki")))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return r.renameDurably(dir+".partial", dir)
}

// copyTree copies the regular files at or under from, if there are any. Neither path is taken relative to the node's root.
func copyTree(from, to string) error {
	if resolved, err := filepath.EvalSymlinks(from); err == nil {
		from = resolved
	}
	return filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		return fsutil.CopyFile(path, to+strings.TrimPrefix(path, from), 0o600)
	})
}

// renameDurably renames one of the host's paths, and syncs both directories.
func (r *recoverer) renameDurably(from, to string) error {
	from, to = r.Node.Path(from), r.Node.Path(to)
	if err := fsutil.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(fsutil.SyncDir(filepath.Dir(to)), fsutil.SyncDir(filepath.Dir(from)))
}
