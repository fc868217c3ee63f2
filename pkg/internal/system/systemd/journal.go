package systemd

import (
	"bytes"
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// Journal returns the last lines of a unit's log with their timestamps. It includes earlier boots, where the journal keeps them.
func Journal(ctx context.Context, unit string, lines int) ([]byte, error) {
	return journalctl(ctx, unit, lines, "--output=short-iso-precise", "--all")
}

// LastLines returns the last n messages that a unit has logged since boot, or nothing if they cannot be read.
func LastLines(ctx context.Context, unit string, n int) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	out, err := journalctl(ctx, unit, n, "--boot", "--output=cat")
	out = bytes.TrimSpace(out)
	if err != nil || len(out) == 0 {
		return nil
	}
	return strings.Split(string(out), "\n")
}

func journalctl(ctx context.Context, unit string, lines int, flags ...string) ([]byte, error) {
	flags = append(flags, "--unit="+unit, "--lines="+strconv.Itoa(lines), "--quiet", "--no-pager")
	return exec.CommandContext(ctx, "journalctl", flags...).Output()
}
