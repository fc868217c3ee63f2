package fsutil

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// PendingFile is a file with mode 0600 that is being written, and gets its real name only once it is complete.
// If its process is killed, the next PendingFile in that directory removes it.
type PendingFile struct {
	*os.File
	// temp is the temporary name. An unnamed file has it only just before the rename.
	temp    string
	unnamed bool
}

// NewPendingFile creates a PendingFile in dir, which exists.
func NewPendingFile(dir string) (*PendingFile, error) {
	file, err := CreateTemp(dir)
	if err != nil {
		return nil, err
	}
	return &PendingFile{File: file, temp: file.Name()}, nil
}

// NewSecretPendingFile is NewPendingFile for content that a kill must not leave on the disk.
// The file has no name while it is written, where the file system allows that.
func NewSecretPendingFile(dir string) (*PendingFile, error) {
	file, err := linux.CreateUnnamed(dir)
	if err != nil {
		return NewPendingFile(dir)
	}
	RemoveStaleTemp(dir)
	_ = LockNew(file) // where there are no locks, no file is removed as stale either
	name := strings.Replace(tempPattern, "*", strconv.FormatUint(rand.Uint64(), 10), 1)
	return &PendingFile{File: file, temp: filepath.Join(dir, name), unnamed: true}, nil
}

// Replace makes the content durable, gives it that path and mode, and closes the file.
func (p *PendingFile) Replace(path string, mode fs.FileMode) error {
	// Some network file systems refuse every chmod, so the mode that the file has already is not set again.
	if mode != 0o600 {
		if err := p.Chmod(mode); err != nil {
			return err
		}
	}
	if err := p.Sync(); err != nil {
		return err
	}
	if p.unnamed {
		if err := linux.LinkUnnamed(p.File, p.temp); err != nil {
			return fmt.Errorf("link %s: %w", p.temp, err)
		}
	}
	if err := os.Rename(p.temp, path); err != nil {
		return err
	}
	// A program cannot be run while it is open for writing.
	return errors.Join(p.Close(), SyncDir(filepath.Dir(path)))
}

// Discard removes the file, unless Replace has succeeded.
func (p *PendingFile) Discard() {
	_ = os.Remove(p.temp)
	_ = p.Close()
}
