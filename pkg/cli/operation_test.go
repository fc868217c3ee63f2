package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestOperationsCheckTheirArgumentsFirst(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.conf")
	run := func(line string) (int, string) {
		status, _, errOut := runLine(t, append(strings.Fields(line), "--kubeconfig", missing)...)
		return status, errOut
	}
	for line, want := range map[string]string{
		"upgrade":                             "give a version or --config",
		"upgrade --via 1.33.4":                "give a version or --config",
		"upgrade 1.34.3 --bootlet new":        "--bootlet alone",
		"upgrade 1.33.4 1.34.3":               "at most 1",
		"upgrade 1.34":                        "all three numbers",
		"upgrade 1.34.3 --bootlet-url http:x": "goes with one --bootlet",
		"upgrade --bundle missing.bundle":     "--bundle needs the version",
		"upgrade 1.34.3 --drain sometimes":    "auto, always or never",
		"upgrade --bootlet new --drain never": "drains no node",
		"node reboot":                         "name the nodes, or pass --all",
		"node reboot w --all":                 "name the nodes, or pass --all",
		"node reboot w --drain-timeout 0s":    "more than 0s",
		"certs rotate-ca now":                 "now",
		"certs renew --local":                 "kubeconfig",
		"operation retry a b":                 "at most 1",
		"operation list -o xml":               "xml",
	} {
		if status, errOut := run(line); status != exitUsage || !strings.Contains(errOut, want) {
			t.Errorf("%s: status %d, errors %q", line, status, errOut)
		}
	}
	for _, line := range []string{
		"upgrade v1.34.3 --step --drain never", "node reboot a b --delete-bare-pods --delete-emptydir-data", "node reboot --all",
		"certs renew", "certs rotate-ca --force", "operation skip", "operation status x --wait",
	} {
		if status, errOut := run(line); status != exitFailed || !strings.Contains(errOut, missing) {
			t.Errorf("%s: status %d, errors %q", line, status, errOut)
		}
	}
}
