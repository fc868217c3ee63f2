// Package assetdir writes and checks an asset directory: the keys, kubeconfigs and manifests that a cluster starts from.
package assetdir

import (
	"context"
	"os"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// The directories of an asset directory that hold keys.
const (
	TLSDir  = "tls"
	AuthDir = "auth"
)

// Render writes the asset directory of a defaulted and valid cluster. It keeps the keys, the certificates that are still right
// and the user's own files, and refuses to replace a link or a file that is not bootlet's. It is safe to kill at any time.
func Render(ctx context.Context, dir string, cluster config.Cluster, now time.Time) error {
	return render(ctx, dir, cluster, now, userOwned)
}

// Rebuild is Render for a directory that bootlet itself has filled with a cluster's keys. It replaces any file that is wrong.
func Rebuild(ctx context.Context, dir string, cluster config.Cluster, now time.Time) error {
	return render(ctx, dir, cluster, now, bootletOwned)
}

// render locks dir, plans the changes to it, and makes them.
func render(ctx context.Context, dir string, cluster config.Cluster, now time.Time, owner ownership) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		// Bad input must not leave even the directory behind.
		if _, err := newPlan(dir, cluster, now, owner); err != nil {
			return err
		}
	}
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Two renders at once would mix two sets of keys.
	unlock, err := fsutil.Lock(ctx, dir, 20*time.Millisecond)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := newPlan(dir, cluster, now, owner)
	if err != nil {
		return err
	}
	for _, step := range p.steps() {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Plan lists the files that Render would write, relative to dir. It changes nothing.
func Plan(dir string, cluster config.Cluster, now time.Time) ([]string, error) {
	p, err := newPlan(dir, cluster, now, userOwned)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, f := range p.write {
		paths = append(paths, f.path)
	}
	if p.hasChanges() {
		paths = append(paths, stateFileName)
	}
	return paths, nil
}
