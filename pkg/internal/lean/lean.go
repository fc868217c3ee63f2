// Package lean keeps the memory of a mostly idle daemon small.
package lean

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// gcPercent trades a little CPU for a heap that stays near what is in use.
	gcPercent = 40
	// startUp is how long a daemon is taken to be busy with what it does only once.
	startUp   = 30 * time.Second
	shedEvery = 10 * time.Minute
)

// Keep gives back, until ctx ends, the memory that the process has stopped using.
func Keep(ctx context.Context) {
	debug.SetGCPercent(gcPercent)
	for wait := startUp; ; wait = shedEvery {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		debug.FreeOSMemory()
		unmapProgram()
	}
}

// unmapProgram lets go of the program's read-only pages. Start-up maps nearly all of a large binary of
// which each role needs little, and the kernel is slow to reclaim mapped code. A page that is used again comes back.
func unmapProgram() {
	smaps, _ := os.ReadFile("/proc/self/smaps")
	for _, m := range unchangedFileMappings(string(smaps)) {
		// Advice that is refused costs only memory.
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_NOHUGEPAGE)
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct{ start, end uintptr }

// unchangedFileMappings leaves out those that a dynamic linker wrote to before it made them
// read-only: such pages, in memory or in swap, cannot be read from the file again.
func unchangedFileMappings(smaps string) []mapping {
	var found []mapping
	candidate := false
	for line := range strings.Lines(smaps) {
		var m mapping
		var mode, device, field string
		var offset, inode, size uint64
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %s %d", &m.start, &m.end, &mode, &offset, &device, &inode); err == nil {
			if candidate = inode != 0 && (mode == "r-xp" || mode == "r--p"); candidate {
				found = append(found, m)
			}
		} else if _, err := fmt.Sscan(line, &field, &size); err == nil && candidate && size > 0 && (field == "Anonymous:" || field == "Swap:") {
			found, candidate = found[:len(found)-1], false
		}
	}
	return found
}
