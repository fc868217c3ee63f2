package backup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// The shares of a disk, in percent, within which a node keeps its scheduled backups and those of Operations.
const scheduledShare, operationShare = 10, 5

// prune deletes the backups that keep does not hold on to, now that written is there. Only files that parse accepts count.
func (s source) prune(written string, parse func(name string) (savedFile, bool), keep retention, share int64) error {
	dir := filepath.Dir(written)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("old backups were not deleted: %w", err)
	}
	var files []savedFile
	var used int64
	for _, entry := range entries {
		file, ours := parse(entry.Name())
		if !ours || !entry.Type().IsRegular() {
			continue
		}
		// A file that has just been moved away needs no decision.
		if info, err := entry.Info(); err == nil {
			file.size = info.Size()
			files = append(files, file)
			used += file.size
		}
	}
	keep.budget = s.spaceAt(dir).budget(share, used)
	for _, name := range keep.surplus(files, filepath.Base(written)) {
		err = errors.Join(err, fsutil.Remove(filepath.Join(dir, name)))
	}
	if err != nil {
		return fmt.Errorf("an old backup was not deleted: %w", err)
	}
	return nil
}
