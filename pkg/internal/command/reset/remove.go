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

// lostAndFound belongs to a filesystem, not to what is kept on it.
const lostAndFound = "lost+found"

// remover deletes trees, and never passes through a mount or a link inside them.
type remover struct {
	machine
	warn warner
	// spared paths are neither entered nor removed from above. Their parents have no links in them.
	spared map[string]bool
}

func (p Plan) remover(warn warner) remover {
	r := remover{machine: p.machine, warn: warn, spared: map[string]bool{}}
	// Each directory has a turn of its own, or none: one may lie, or lead, inside another.
	for _, dir := range append(p.allDirs(), nodestate.EtcdDataDir) {
		r.spare(p.Path(dir))
		if target, err := filepath.EvalSymlinks(p.Path(dir)); err == nil {
			r.spare(target)
		}
	}
	return r
}

func (r remover) spare(path string) {
	if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		r.spared[filepath.Join(parent, filepath.Base(path))] = true
	}
}

// checkLinks refuses to empty a directory of the system's, to which one of the node's leads.
func (p Plan) checkLinks() error {
	var errs []error
	for _, dir := range p.allDirs() {
		target, err := filepath.EvalSymlinks(p.Path(dir))
		shared := func(system string) bool {
			system, err := filepath.EvalSymlinks(p.Path(system))
			return err == nil && (system == target || below(system, target))
		}
		if err == nil && slices.ContainsFunc([]string{"/etc", "/home", "/opt", "/root", "/run", "/usr/lib", "/usr/local", "/var/lib", "/var/log"}, shared) {
			errs = append(errs, fmt.Errorf("%s leads to %s, which is not the node's alone: remove that link, then run the reset again", dir, target))
		}
	}
	return errors.Join(errs...)
}

// clear removes directories in order. One that is itself a mount point or a link is emptied and kept.
func (r remover) clear(ctx context.Context, dirs ...string) error {
	for _, dir := range dirs {
		if err := r.clearOne(ctx, r.Path(dir)); err != nil {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
	}
	return nil
}

func (r remover) clearOne(ctx context.Context, path string) error {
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
		r.spared[filepath.Join(target, lostAndFound)] = true
	}
	// Synced, so that a power cut cannot bring back data whose keys are gone.
	if err := errors.Join(r.empty(ctx, dir, target), fsutil.SyncDir(target)); err != nil {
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

func (r remover) empty(ctx context.Context, dir *os.Root, path string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	errs := []error{err}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if child := filepath.Join(path, entry.Name()); !r.spared[child] {
			errs = append(errs, r.removeEntry(ctx, dir, entry.Name(), child))
		}
	}
	return errors.Join(errs...)
}

// removeEntry enters a directory only once the kernel has called it not empty. Of a mount point the
// kernel says "busy" instead, also of a bind mount on the same device, which no stat would show.
func (r remover) removeEntry(ctx context.Context, dir *os.Root, name, path string) error {
	err := r.remove(dir, name)
	if errors.Is(err, fs.ErrExist) {
		var child *os.Root
		if child, err = dir.OpenRoot(name); err == nil {
			defer func() { _ = child.Close() }()
			if err := r.empty(ctx, child, path); err != nil {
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

// below reports whether path lies inside dir. Both are clean.
func below(path, dir string) bool {
	return path != dir && strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
