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
	return journalctl(ctx, "--unit="+unit, lines, "--output=short-iso-precise", "--all")
}

// LastLines returns the last n messages that a unit has logged since boot, or nothing if they cannot be read.
func LastLines(ctx context.Context, unit string, n int) []string {
	return lastLines(ctx, "--unit="+unit, n)
}

// LastOutput is LastLines for what a program has printed itself, without systemd's messages about it.
func LastOutput(ctx context.Context, program string, n int) []string {
	return lastLines(ctx, "--identifier="+program, n)
}

func lastLines(ctx context.Context, filter string, n int) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	out, err := journalctl(ctx, filter, n, "--boot", "--output=cat")
	out = bytes.TrimSpace(out)
	if err != nil || len(out) == 0 {
		return nil
	}
	return strings.Split(string(out), "\n")
}

func journalctl(ctx context.Context, filter string, lines int, flags ...string) ([]byte, error) {
	flags = append(flags, filter, "--lines="+strconv.Itoa(lines), "--quiet", "--no-pager")
	return exec.CommandContext(ctx, "journalctl", flags...).Output()
}
