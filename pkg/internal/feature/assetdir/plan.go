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
	"regexp"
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

// plan leads from what a directory holds to what it should.
type plan struct {
	dir           string
	before, after record
	write         []file
	remove        []string
}

// ownership says whose files a directory may hold.
type ownership int

const (
	userOwned ownership = iota
	bootletOwned
)

func newPlan(dir string, cluster config.Cluster, now time.Time, owner ownership) (plan, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return plan{}, fmt.Errorf("%s is not a directory: choose another asset directory", dir)
	}
	before, err := readRecord(dir)
	if err != nil {
		return plan{}, err
	}
	keys := keyring{dir: dir, cluster: cluster, before: before, now: now}
	keys.build()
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

	roots := slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Roots, keys.roots))))
	p := plan{dir: dir, before: before, after: record{Complete: true, Cluster: cluster, Written: map[string][]string{}, Roots: roots}}
	for _, f := range files {
		p.after.Written[f.path] = []string{digest(f.data)}
		usersLink := owner == userOwned && isLink(filepath.Join(dir, f.path))
		if !usersLink && !p.holds(f) {
			p.write = append(p.write, f)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before.Written)) {
		if p.after.Written[path] != nil || slices.Contains(roots, path) || !filepath.IsLocal(path) || isLink(filepath.Join(dir, path)) {
			continue
		}
		// A file that the user has changed is theirs now.
		if old, err := readFile(filepath.Join(dir, path)); err == nil && before.wrote(path, old) {
			p.remove = append(p.remove, path)
		}
	}
	return p, nil
}

// holds accepts a stricter mode, so that a key which its owner has made read-only is not written again.
func (p plan) holds(f file) bool {
	path := filepath.Join(p.dir, f.path)
	info, err := os.Stat(path)
	if err != nil || info.Mode()&^f.mode != 0 {
		return false
	}
	old, err := readFile(path)
	return err == nil && bytes.Equal(old, f.data)
}

func (p plan) changes() bool {
	before, _ := json.Marshal(p.before) // it was read as JSON
	after, err := json.Marshal(p.after)
	return len(p.write)+len(p.remove) > 0 || err != nil || !bytes.Equal(before, after)
}

// steps are each atomic, and any render can continue after any of them.
func (p plan) steps() []func() error {
	if !p.changes() {
		return nil
	}
	// The record claims each file before it exists, so that none is taken for the user's.
	during := p.before
	during.Complete, during.Written = false, map[string][]string{}
	maps.Copy(during.Written, p.before.Written)
	for _, f := range p.write {
		during.Written[f.path] = slices.Concat(during.Written[f.path], p.after.Written[f.path])
	}
	steps := []func() error{
		func() error { return recordFile(p.dir).Write(during) },
		func() error { return p.sweep(append(slices.Collect(maps.Keys(during.Written)), recordName)) },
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
	return append(steps, func() error { return recordFile(p.dir).Write(p.after) })
}

// sweep removes the temporary files of a killed render, which may hold keys.
func (p plan) sweep(paths []string) error {
	var errs []error
	for _, path := range paths {
		if !filepath.IsLocal(path) {
			continue
		}
		dir, name := filepath.Split(filepath.Join(p.dir, path))
		temporary := regexp.MustCompile(`^\.` + regexp.QuoteMeta(name) + `\d{6,}$`)
		entries, _ := os.ReadDir(filepath.Clean(dir)) // a missing directory holds none
		for _, entry := range entries {
			if temporary.MatchString(entry.Name()) {
				errs = append(errs, fsutil.Remove(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return errors.Join(errs...)
}

// readFile returns nil for a missing file.
func readFile(path string) ([]byte, error) {
	data, err := fsutil.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}
