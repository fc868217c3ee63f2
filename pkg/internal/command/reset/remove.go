package reset

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// lostAndFound is never removed, since it belongs to the file system.
const lostAndFound = "lost+found"

// remover deletes trees, and never passes through a mount or a link inside them.
type remover struct {
	machine
	warn warnFunc
	// excluded paths are neither entered nor removed along with a parent. Links in their parent directories are resolved.
	excluded map[string]bool
}

// newRemover returns a remover that excludes each of the plan's directories, and etcd's, from the removal of any other.
func (p Plan) newRemover(warn warnFunc) remover {
	r := remover{machine: p.machine, warn: warn, excluded: map[string]bool{}}
	// One of them may be inside another, or be a link into it.
	for _, dir := range append(p.allDirs(), nodestate.EtcdDataDir) {
		r.exclude(p.Path(dir))
		if target, err := filepath.EvalSymlinks(p.Path(dir)); err == nil {
			r.exclude(target)
		}
	}
	return r
}

func (r remover) exclude(path string) {
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		r.excluded[filepath.Join(parent, filepath.Base(path))] = true
	}
}

// checkLinks fails if one of the node's directories is a link to a system directory, which a reset must not empty.
func (p Plan) checkLinks() error {
	systemDirs := []string{"/etc", "/home", "/opt", "/root", "/run", "/usr/lib", "/usr/local", "/var/lib", "/var/log"}
	var errs []error
	for _, dir := range p.allDirs() {
		target, err := filepath.EvalSymlinks(p.Path(dir))
		shared := func(system string) bool {
			system, err := filepath.EvalSymlinks(p.Path(system))
			return err == nil && (system == target || isInside(system, target))
		}
		if err == nil && slices.ContainsFunc(systemDirs, shared) {
			errs = append(errs, fmt.Errorf("%s leads to %s, which is not the node's alone: remove that link, then run the reset again", dir, target))
		}
	}
	return errors.Join(errs...)
}

// removeDirs removes directories in order. One that is itself a mount point or a link is emptied and kept.
func (r remover) removeDirs(ctx context.Context, dirs ...string) error {
	for _, dir := range dirs {
		if err := r.removeDir(ctx, r.Path(dir)); err != nil {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
	}
	return nil
}

func (r remover) removeDir(ctx context.Context, path string) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	if info, err := os.Stat(target); err == nil && !info.IsDir() {
		return fsutil.Remove(path)
	}
	dir, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if _, err := os.Stat(filepath.Join(target, lostAndFound)); err == nil {
		r.excluded[filepath.Join(target, lostAndFound)] = true
	}
	// Synced, so that a power cut cannot bring back data whose keys are gone.
	if err := errors.Join(r.removeContents(ctx, dir, target), fsutil.SyncDir(target)); err != nil {
		return err
	}
	switch err := unix.Rmdir(path); {
	case err == nil:
		return fsutil.SyncDir(filepath.Dir(path))
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EBUSY), errors.Is(err, unix.EROFS), errors.Is(err, fs.ErrExist):
		return nil // a link, a mount point, or the way to something that stays
	default:
		return err
	}
}

func (r remover) removeContents(ctx context.Context, dir *os.Root, path string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	errs := []error{err}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if child := filepath.Join(path, entry.Name()); !r.excluded[child] {
			errs = append(errs, r.removeEntry(ctx, dir, entry.Name(), child))
		}
	}
	return errors.Join(errs...)
}

// removeEntry removes one entry of dir, and enters it only if the kernel answers "not empty".
// For a mount point the kernel answers "busy", even for a bind mount on the same device, which no stat would show.
func (r remover) removeEntry(ctx context.Context, dir *os.Root, name, path string) error {
	err := r.remove(dir, name)
	if errors.Is(err, fs.ErrExist) {
		var child *os.Root
		if child, err = dir.OpenRoot(name); err == nil {
			defer func() { _ = child.Close() }()
			if err := r.removeContents(ctx, child, path); err != nil {
				return err
			}
			err = r.remove(dir, name)
		}
	}
	switch {
	case errors.Is(err, unix.EBUSY):
		r.warn(path + " is a mount point: it stays, with all that is in it")
	case err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("in %s: %w", filepath.Dir(path), err)
	}
	return nil
}

// isInside reports whether path lies inside dir. Both are clean.
func isInside(path, dir string) bool {
	return path != dir && strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
