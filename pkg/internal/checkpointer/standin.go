package checkpointer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
	"github.com/bootlet/bootlet/pkg/internal/cri"
	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/snapshot"
	"github.com/bootlet/bootlet/pkg/internal/staticpod"
)

// strangeRevision stands for a static pod that is in place, and is of no stored revision.
const strangeRevision = "unknown"

func (d *daemonSet) manifestPath() string {
	return filepath.Join(node.StaticPodDir, d.name+"-checkpoint.yaml")
}

// findActive tells which revision an earlier agent left in place.
func (d *daemonSet) findActive() string {
	inPlace, err := os.ReadFile(d.manifestPath())
	if err != nil {
		return ""
	}
	for revision, s := range d.stored.all() {
		if manifest, err := staticpod.Marshal(s.StaticPod(volumeRoot), d.Settings.Name); err == nil && bytes.Equal(manifest, inPlace) {
			return revision
		}
	}
	return strangeRevision
}

// activate puts a revision's static pod in place, with its volumes, or with no revision takes it away.
func (d *daemonSet) activate(revision string) error {
	if revision == "" {
		if d.active == "" {
			return nil
		}
		if err := atomicfile.Remove(d.manifestPath()); err != nil {
			return err
		}
		d.Log.Info("retired a checkpoint's static pod", "name", d.name)
		d.active = ""
		return nil
	}
	kept, ok := d.stored.Snapshots[revision]
	if !ok {
		return nil // it could not be saved, or is a static pod that outlived its state
	}
	if d.active == "" {
		d.activatedAt, d.newestFailed = time.Now(), false
	}
	if d.stored.AsStarted != nil && revision == d.stored.Ledger.Current.Revision {
		if d.newestFailed = d.newestFailed || d.exitedSince(kept, d.activatedAt); d.newestFailed {
			kept = *d.stored.AsStarted
		}
	}
	pod, err := kept.Materialize(volumeRoot)
	if err != nil {
		return err
	}
	manifest, err := staticpod.Marshal(pod, d.Settings.Name)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(d.manifestPath(), manifest, 0o600); err != nil {
		return fmt.Errorf("start the checkpoint: %w", err)
	}
	if d.active != revision {
		d.Log.Info("a checkpoint stands in", "name", d.name, "revision", revision)
	}
	d.active = revision
	return nil
}

// exitedSince reports whether a container of the snapshot's static pod was started after an instant, and has ended.
func (d *daemonSet) exitedSince(s snapshot.Snapshot, instant time.Time) bool {
	uid := staticpod.UID(s.StaticPod(volumeRoot), d.Settings.Name)
	return slices.ContainsFunc(d.containers, func(c cri.Container) bool {
		initOnly := slices.ContainsFunc(s.Pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == c.Name })
		return c.PodUID == uid && c.Exited && c.Created.After(instant) && !initOnly
	})
}
