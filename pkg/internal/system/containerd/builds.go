// Package containerd installs containerd and runc on a host that has no container runtime, replaces them, and removes them.
//
// A build is a directory with the programs and all their config. One link names the build in use, so that a change is atomic.
package containerd

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// Unit and Socket are containerd's usual ones.
	Unit   = "containerd.service"
	Socket = "/run/containerd/containerd.sock"

	buildsDir   = nodestate.InstallDir + "/runtime"
	currentLink = buildsDir + "/current"
	// previousLink exists only during a trial, and names the build to go back to.
	previousLink = buildsDir + "/previous"
	versionsFile = "versions.json"
)

// Installation is the runtime that bootlet has installed on a node, or would install.
type Installation struct{ nodestate.Node }

// Exists reports whether the host's containerd is bootlet's.
func (i Installation) Exists() bool { return host.IsOwnUnit(i.Node, Unit) }

// Versions returns the versions of the build in use. It reports false if there is none.
func (i Installation) Versions() (versions config.RuntimeVersions, found bool) {
	data, err := os.ReadFile(i.Path(currentLink, versionsFile))
	found = err == nil && json.Unmarshal(data, &versions) == nil
	return versions, found
}

// Current returns the name of the build in use, or "".
func (i Installation) Current() string {
	name, _ := os.Readlink(i.Path(currentLink))
	return name
}

// Prepare makes the build for spec beside the one in use, and returns its name. It changes nothing that runs.
// fetch writes the programs to a directory. It is not called if the build in use has the same versions.
func (i Installation) Prepare(spec Spec, fetch func(binDir string) error) (name string, err error) {
	files, err := spec.files()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		_, _ = fmt.Fprintf(sum, "%q %q\n", path, files[path]) // a hash never fails
	}
	name = fmt.Sprintf("%s-%.6x", spec.Versions.Containerd, sum.Sum(nil))
	if i.Has(buildsDir, name, versionsFile) {
		return name, nil
	}
	// The files hold passwords, and even the name depends on them.
	dir, partial := i.Path(buildsDir, name), i.Path(buildsDir, ".partial")
	err = errors.Join(fsutil.MkdirAll(i.Path(nodestate.InstallDir), 0o755), fsutil.MkdirAll(i.Path(buildsDir), 0o700),
		os.RemoveAll(dir), os.RemoveAll(partial))
	if err != nil {
		return "", err
	}
	if versions, _ := i.Versions(); versions == spec.Versions {
		fetch = i.copyPrograms
	}
	if err := fetch(filepath.Join(partial, "bin")); err != nil {
		return "", err
	}
	for path, content := range files {
		if err := fsutil.WriteFile(filepath.Join(partial, path), content, 0o600); err != nil {
			return "", err
		}
	}
	return name, errors.Join(os.Rename(partial, dir), fsutil.SyncDir(i.Path(buildsDir)))
}

// copyPrograms copies the programs of the build in use to binDir.
func (i Installation) copyPrograms(binDir string) error {
	programs, err := os.ReadDir(i.Path(currentLink, "bin"))
	for _, program := range programs {
		err = errors.Join(err, fsutil.CopyFile(i.Path(currentLink, "bin", program.Name()), filepath.Join(binDir, program.Name()), 0o755))
	}
	return err
}

// BeginTrial restarts containerd with a prepared build. Until Keep, GoBack returns to the present one, even after a power cut.
func (i Installation) BeginTrial(ctx context.Context, name string) error {
	if err := fsutil.Symlink(i.Current(), i.Path(previousLink)); err != nil {
		return err
	}
	return i.restartWith(ctx, name)
}

// OnTrial reports whether a trial has begun and not ended.
func (i Installation) OnTrial() bool { return i.Has(previousLink) }

// Keep ends a trial, and removes every build but the one in use.
func (i Installation) Keep() error {
	if err := fsutil.Remove(i.Path(previousLink)); err != nil {
		return err
	}
	entries, err := os.ReadDir(i.Path(buildsDir))
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != i.Current() {
			err = errors.Join(err, os.RemoveAll(i.Path(buildsDir, entry.Name())))
		}
	}
	return err
}

// GoBack ends a trial, and restarts containerd with the build from before it.
func (i Installation) GoBack(ctx context.Context) error {
	previous, err := os.Readlink(i.Path(previousLink))
	if err == nil {
		err = i.restartWith(ctx, previous)
	}
	if err != nil {
		return err
	}
	return i.Keep()
}

func (i Installation) restartWith(ctx context.Context, name string) error {
	if err := fsutil.Symlink(name, i.Path(currentLink)); err != nil {
		return err
	}
	return systemd.Restart(ctx, Unit)
}
