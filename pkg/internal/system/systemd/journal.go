package systemd

import (
	"bytes"
	"context"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// LastLines returns the end of a unit's log since boot, or nothing if it cannot be read.
func LastLines(ctx context.Context, unit string, n int) []string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	out, err := exec.CommandContext(ctx, "journalctl",
		"--unit="+unit, "--lines="+strconv.Itoa(n), "--boot", "--output=cat", "--quiet", "--no-pager").Output()
	if out = bytes.TrimSpace(out); err != nil || len(out) == 0 {
		return nil
	}
	return strings.Split(string(out), "\n")
}
