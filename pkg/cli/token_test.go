package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTokenAndNodeCheckTheirInputFirst(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.conf")
	for line, want := range map[string]string{
		"token create --ttl 0":                                   "every token expires",
		"token create --ttl -1h":                                 "every token expires",
		"token create --control-plane --ttl 121m":                "at most 2h",
		"token create --node Big_One":                            "not a node's name",
		"token create --node=":                                   "--node is empty",
		"token create --node " + strings.Repeat("a", 244):        "room for 243",
		"token create --description " + strings.Repeat("a", 257): "256 bytes",
		"token delete":                                           "at least 1",
		"token delete abc123 abc123.topsecret":                   "argument 2",
		"node approve":                                           "at least 1",
		"node policy open":                                       "automatic, manual or pre-registered",
		"node credentials a":                                     "--file is missing",
		"node credentials A --file -":                            "not a node's name",
		"node credentials a --file - --timeout 0":                "--timeout",
	} {
		status, out, errOut := runLine(t, append(strings.Fields(line), "--kubeconfig", missing)...)
		if status != exitUsage || out != "" || !strings.Contains(errOut, want) || strings.Contains(errOut, "topsecret") {
			t.Errorf("%s: status %d, output %q, errors %q", line, status, out, errOut)
		}
	}
}
