package assetdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	private fs.FileMode = 0o600
	public  fs.FileMode = 0o644
	// maxFileSize bounds each file that render reads.
	maxFileSize = 4 << 20
)

// file is one file of an asset directory, by its relative path.
type file struct {
	path string
	data []byte
	mode fs.FileMode
}

// plan lists the files that a render must write and remove.
type plan struct {
	dir           string
	before, after renderState
	write         []file
	remove        []string
}

// ownership says whether a directory may hold the user's files, which must not be replaced, or only bootlet's.
type ownership int

const (
	userOwned ownership = iota
	bootletOwned
)

// newPlan renders all files in memory, and compares them with those in dir. It changes nothing.
func newPlan(dir string, cluster config.Cluster, now time.Time, owner ownership) (plan, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return plan{}, fmt.Errorf("%s is not a directory: choose another asset directory", dir)
	}
	before, err := readState(dir)
	if err != nil {
		return plan{}, err
	}
	keys := credentials{dir: dir, cluster: cluster, before: before, now: now}
	keys.addAll()
	objects, err := manifest.Files(cluster, keys.ca)
	if err := errors.Join(append(keys.problems, err)...); err != nil {
		return plan{}, err
	}
	files := slices.Clone(keys.files)
	for _, object := range objects {
		// Users' flags may hold secrets.
		files = append(files, file{object.Path, object.Data, private})
	}
	if owner == userOwned {
		var problems []error
		for _, f := range files {
			problems = append(problems, keys.checkReplaceable(f))
		}
		if err := errors.Join(problems...); err != nil {
			return plan{}, err
		}
	}

	irreplaceable := slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Irreplaceable, keys.irreplaceable))))
	after := renderState{Complete: true, Cluster: cluster, Written: map[string][]string{}, Irreplaceable: irreplaceable}
	p := plan{dir: dir, before: before, after: after}
	for _, f := range files {
		p.after.Written[f.path] = []string{digest(f.data)}
		usersLink := owner == userOwned && isLink(filepath.Join(dir, f.path))
		if !usersLink && !p.isUpToDate(f) {
			p.write = append(p.write, f)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before.Written)) {
		if p.after.Written[path] != nil || slices.Contains(irreplaceable, path) || !filepath.IsLocal(path) || isLink(filepath.Join(dir, path)) {
			continue
		}
		// An obsolete file that the user has edited stays.
		if old, err := readFile(filepath.Join(dir, path)); err == nil && before.wrote(path, old) {
			p.remove = append(p.remove, path)
		}
	}
	return p, nil
}

// isUpToDate reports whether the directory already has the file. A stricter mode is accepted, so a read-only key is not written again.
func (p plan) isUpToDate(f file) bool {
	path := filepath.Join(p.dir, f.path)
	info, err := os.Stat(path)
	if err != nil || info.Mode()&^f.mode != 0 {
		return false
	}
	old, err := readFile(path)
	return err == nil && bytes.Equal(old, f.data)
}

// hasChanges reports whether the plan would change any file, rendered.json included.
func (p plan) hasChanges() bool {
	before, _ := json.Marshal(p.before) // it was read as JSON
	after, err := json.Marshal(p.after)
	return len(p.write)+len(p.remove) > 0 || err != nil || !bytes.Equal(before, after)
}

// steps returns the plan's actions in order. Each is atomic, and a later render can continue after any of them.
func (p plan) steps() []func() error {
	if !p.hasChanges() {
		return nil
	}
	// rendered.json lists each file before it is written, so that a render after a crash does not take it for the user's.
	during := p.before
	during.Complete, during.Written = false, map[string][]string{}
	maps.Copy(during.Written, p.before.Written)
	for _, f := range p.write {
		during.Written[f.path] = slices.Concat(during.Written[f.path], p.after.Written[f.path])
	}
	steps := []func() error{
		func() error { return stateFile(p.dir).Write(during) },
		func() error {
			return p.removeTempFiles(append(slices.Collect(maps.Keys(during.Written)), stateFileName))
		},
	}
	for _, name := range []string{TLSDir, AuthDir} {
		steps = append(steps, func() error { return fsutil.MkdirAll(filepath.Join(p.dir, name), 0o700) })
	}
	for _, f := range p.write {
		steps = append(steps, func() error { return fsutil.WriteFile(filepath.Join(p.dir, f.path), f.data, f.mode) })
	}
	for _, path := range p.remove {
		steps = append(steps, func() error { return fsutil.Remove(filepath.Join(p.dir, path)) })
	}
	return append(steps, func() error { return stateFile(p.dir).Write(p.after) })
}

// removeTempFiles removes the temporary files that a killed render has left for those paths. They may hold keys.
func (p plan) removeTempFiles(paths []string) error {
	var errs []error
	for _, path := range paths {
		if filepath.IsLocal(path) {
			errs = append(errs, fsutil.RemoveUnfinishedWrites(filepath.Join(p.dir, path)))
		}
	}
	return errors.Join(errs...)
}

// readFile reads a file of at most maxFileSize bytes. A missing file gives nil and no error.
func readFile(path string) ([]byte, error) {
	data, err := fsutil.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}
