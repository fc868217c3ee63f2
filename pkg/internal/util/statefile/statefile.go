// Package statefile stores typed state in versioned, checksummed files, with a copy in each of several directories.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Dir lists directories that hold copies of the same files. The first intact copy of a file is used.
type Dir []string

// Sub returns the path of name in each of the directories.
func (d Dir) Sub(name string) Dir {
	sub := make(Dir, len(d))
	for i, dir := range d {
		sub[i] = filepath.Join(dir, name)
	}
	return sub
}

// Names returns the sorted entries of all the directories, each once, without temporary files.
func (d Dir) Names() []string {
	var names []string
	for _, dir := range d {
		entries, _ := os.ReadDir(dir) // an unreadable directory counts as empty
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// File stores one value of type T. If T has a method Check, a copy that fails it counts as damaged.
type File[T any] struct {
	Dir  Dir
	Name string
	// Version changes only when an older reader would misread the value.
	Version int
	// Migrations hold, for each earlier version, the conversion to the next one.
	Migrations map[int]Migration
}

// Migration converts a value's JSON to the next version's.
type Migration func(json.RawMessage) (json.RawMessage, error)

// Read returns the first intact copy, migrated in memory if it is of an earlier version.
// The error is fs.ErrNotExist only when no directory has the file.
func (f File[T]) Read() (T, error) {
	var zero T
	var damage []error
	for _, path := range f.Dir.Sub(f.Name) {
		value, err := f.read(path)
		if err == nil || errors.Is(err, ErrNewer) {
			// If this copy is of a newer version, a later one may be out of date, so it is not used instead.
			return value, err
		}
		if !errors.Is(err, fs.ErrNotExist) {
			damage = append(damage, fmt.Errorf("%s: %w", path, err))
		}
	}
	if len(damage) > 0 {
		return zero, errors.Join(damage...)
	}
	return zero, fmt.Errorf("%s: %w", filepath.Join(f.Dir[0], f.Name), fs.ErrNotExist)
}

func (f File[T]) read(path string) (value T, err error) {
	e, err := readEnvelope(path, f.Version)
	if err != nil {
		return value, err
	}
	for version := e.Version; version < f.Version; version++ {
		migrate, found := f.Migrations[version]
		if !found {
			return value, fmt.Errorf("has format version %d, and this bootlet reads version %d", e.Version, f.Version)
		}
		if e.Data, err = migrate(e.Data); err != nil {
			return value, fmt.Errorf("migrate from format version %d: %w", version, err)
		}
	}
	if err := json.Unmarshal(e.Data, &value); err != nil {
		return value, err
	}
	if checked, ok := any(value).(interface{ Check() error }); ok {
		return value, checked.Check()
	}
	return value, nil
}

// Write stores value in every directory, unless one holds a newer version. It stops at the first failure,
// so that a later copy is never ahead of the one that Read returns.
func (f File[T]) Write(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	raw := encodeEnvelope(f.Version, data)
	if len(raw) > maxSize {
		return fmt.Errorf("%s would be larger than %d MiB", f.Name, maxSize>>20)
	}
	if err := f.refuseNewer(); err != nil {
		return err
	}
	for _, dir := range f.Dir {
		if err := fsutil.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := fsutil.WriteFile(filepath.Join(dir, f.Name), raw, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// refuseNewer returns ErrNewer if any directory holds an intact copy of a later version.
func (f File[T]) refuseNewer() error {
	for _, path := range f.Dir.Sub(f.Name) {
		if _, err := readEnvelope(path, f.Version); errors.Is(err, ErrNewer) {
			return err
		}
	}
	return nil
}

// Remove deletes every copy, unless one is of a newer version.
func (f File[T]) Remove() error {
	if err := f.refuseNewer(); err != nil {
		return err
	}
	var errs []error
	for _, path := range slices.Backward(f.Dir.Sub(f.Name)) {
		errs = append(errs, fsutil.Remove(path))
	}
	return errors.Join(errs...)
}
