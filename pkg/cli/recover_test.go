//go:build linux

package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRecoverChecksItsArgumentsFirst(t *testing.T) {
	// Were a line let through, the missing key would end it before it looks at this host.
	guard := []string{"--dry-run", "--identity", filepath.Join(t.TempDir(), "missing.key")}
	for line, want := range map[string]string{
		"now":                                 "now",
		"--backup=":                           "is empty",
		"--server=":                           "is empty",
		"--backup b --quorum-lost":            "none of the others",
		"--quorum-lost --server 192.0.2.1":    "none of the others",
		"--assume-gone 192.0.2.1":             "goes with --backup or --quorum-lost",
		"--quorum-lost --assume-gone cp-1":    `"cp-1" is not an IP address`,
		"--server api.example":                `"api.example" is not the IP address`,
		"--server 192.0.2.1,192.0.2.2:443":    `"192.0.2.2:443" is not the IP address`,
		"--server 192.0.2.1 --timeout 0s":     "more than 0s",
		"--server 192.0.2.256 --timeout=-10s": "more than 0s\n  --server",
	} {
		status, _, errOut := runLine(t, slices.Concat([]string{"recover"}, strings.Fields(line), guard)...)
		if status != exitUsage || !strings.Contains(errOut, want) {
			t.Errorf("%s: status %d, errors %q", line, status, errOut)
		}
	}
}
