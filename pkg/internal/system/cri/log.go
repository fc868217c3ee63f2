package cri

import (
	"io"
	"os"
	"strings"
)

// logTail is how much of a log's end is read.
const logTail = 32 << 10

// LastLines returns the last n lines of the container's log or, if it has none, the runtime's message.
func (d Details) LastLines(n int) []string {
	var lines []string
	for entry := range strings.Lines(tail(d.LogPath)) {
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

// tail returns the whole lines at the end of a file, or "" if it cannot be read.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	_, err = file.Seek(-logTail, io.SeekEnd) // fails on a short file, which is then read whole
	content, _ := io.ReadAll(io.LimitReader(file, logTail))
	if err == nil {
		_, whole, _ := strings.Cut(string(content), "\n")
		return whole
	}
	return string(content)
}
