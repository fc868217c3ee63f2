package cri

import (
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// logTail is how much of a log's end is read.
const logTail = 32 << 10

// LastLines returns the last n lines of the container's log or, if it has none, the runtime's message.
func (d Details) LastLines(n int) []string {
	var lines []string
	log, _ := fsutil.ReadLastLines(d.LogPath, logTail) // a container that never started has none
	for entry := range strings.Lines(string(log)) {
		// An entry is a time, a stream, a tag and the text.
		if fields := strings.SplitN(strings.TrimRight(entry, "\n"), " ", 4); len(fields) == 4 && strings.TrimSpace(fields[3]) != "" {
			lines = append(lines, fields[3])
		}
	}
	if len(lines) == 0 && d.Message != "" {
		return []string{d.Message}
	}
	return lines[max(0, len(lines)-n):]
}
