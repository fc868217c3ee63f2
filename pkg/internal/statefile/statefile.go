// Package statefile keeps typed state in versioned, checksummed, mirrored files.
package statefile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/atomicfile"
)

// maxSize bounds one state file.
const maxSize = 32 << 20

// Dir lists directories that mirror each other. The first whole copy of a file counts.
type Dir []string

// Sub is the same mirrors, one level down.
func (d Dir) Sub(name string) Dir {
	sub := make(Dir, len(d))
	for i, dir := range d {
		sub[i] = filepath.Join(dir, name)
	}
	return sub
}

// Names lists the entries of all mirrors, without temporary files.
func (d Dir) Names() []string {
	var names []string
	for _, dir := range d {
		entries, _ := os.ReadDir(dir) // an unreadable mirror offers nothing
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// File is one value of type T. Version changes only when an older reader would misread it.
// If T has a method Check, a copy that fails it is damaged.
type File[T any] struct {
	Dir     Dir
	Name    string
	Version int
}

type envelope struct {
	Version int             `json:"version"`
	SHA256  string          `json:"sha256"`
	Data    json.RawMessage `json:"data"`
}

// Read returns the first whole copy. The error is fs.ErrNotExist only when no mirror has the file.
func (f File[T]) Read() (T, error) {
	var zero T
	var damage []error
	for _, path := range f.Dir.Sub(f.Name) {
		value, err := f.read(path)
		if err == nil {
			return value, nil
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
	if info, err := os.Stat(path); err != nil {
		return value, err
	} else if !info.Mode().IsRegular() || info.Size() > maxSize {
		return value, fmt.Errorf("damaged: not a regular file of at most %d MiB", maxSize>>20)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var e envelope
	if json.Unmarshal(raw, &e) != nil || e.SHA256 != digest(e.Data) {
		return value, errors.New("damaged: it does not match its checksum")
	}
	if e.Version != f.Version {
		return value, fmt.Errorf("has format version %d, and this bootlet reads version %d", e.Version, f.Version)
	}
	if err := json.Unmarshal(e.Data, &value); err != nil {
		return value, err
	}
	if checked, ok := any(value).(interface{ Check() error }); ok {
		return value, checked.Check()
	}
	return value, nil
}

// Write stores value in every mirror. It stops at the first that fails, so that a
// later mirror is never ahead of the copy that Read returns.
func (f File[T]) Write(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	raw := fmt.Appendf(nil, `{"version":%d,"sha256":%q,"data":%s}`+"\n", f.Version, digest(data), data)
	if len(raw) > maxSize {
		return fmt.Errorf("%s would be larger than %d MiB", f.Name, maxSize>>20)
	}
	for _, dir := range f.Dir {
		if err := atomicfile.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := atomicfile.Write(filepath.Join(dir, f.Name), raw, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Mend rewrites damaged and missing copies from a whole one.
func (f File[T]) Mend() error {
	value, err := f.Read()
	if err != nil {
		return err
	}
	return f.Write(value)
}

// Remove deletes every copy.
func (f File[T]) Remove() error {
	var errs []error
	for _, path := range slices.Backward(f.Dir.Sub(f.Name)) {
		errs = append(errs, atomicfile.Remove(path))
	}
	return errors.Join(errs...)
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
