package store

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// Stamp changes whenever a copy of the binary appears, goes, is written to or changes mode.
// It reads no content, so callers can tell cheaply when Path needs asking again.
func (s Store) Stamp(sha string) string {
	var stamp strings.Builder
	for _, mirror := range s.mirrors {
		var stat unix.Stat_t
		_ = unix.Stat(binaryPath(mirror, sha), &stat) // a missing copy is all zeros
		fmt.Fprintf(&stamp, "%d/%d/%o/%d/%d;", stat.Ino, stat.Size, stat.Mode, stat.Mtim.Nano(), stat.Ctim.Nano())
	}
	return stamp.String()
}
