package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The kubeconfig is missing, so no line gets as far as a cluster.
func TestKubeletCommandsCheckTheirInputFirst(t *testing.T) {
	t.Setenv("BOOTLET_RELEASE_URL", "")
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"good.yaml": "maxPods: 5", "bad.yaml": "\nmaxPod: 5",
		"pool.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: kubelet-pool-edge}, data: {config.yaml: 'maxPods: 5'}}",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sha := strings.Repeat("aB", 32)
	for _, c := range []struct {
		line   string
		status int
		says   string
	}{
		{"upgrade v1.34.3 --pool edge --drain never --sha256 amd64=" + sha + " --dry-run -o yaml", exitFailed, "missing.conf"},
		{"upgrade 1.34", exitUsage, "all three numbers"},
		{"upgrade 1.34.3 -o yaml", exitUsage, "--dry-run"},
		{"upgrade 1.34.3 --pool=", exitUsage, "--pool"},
		{"upgrade 1.34.3 --pool Edge", exitUsage, "lower-case"},
		{"upgrade 1.34.3 --drain true", exitUsage, "auto, always or never"},
		{"upgrade 1.34.3 --drain-timeout 0s", exitUsage, "--drain-timeout"},
		{"upgrade 1.34.3 --timeout 0s", exitUsage, "--timeout"},
		{"upgrade 1.34.3 --sha256 " + sha, exitUsage, "ARCH=HEX"},
		{"upgrade 1.34.3 --sha256 x86_64=" + sha, exitUsage, "amd64"},
		{"upgrade 1.34.3 --sha256 amd64=" + sha + " --sha256 amd64=" + strings.Repeat("0", 64), exitUsage, "two checksums"},
		{"upgrade 1.34.3 --release-url me:hunter2@mirror.test", exitUsage, "not a usable URL"},
		{"rollback --pool=", exitUsage, "--pool"},
		{"purge latest", exitUsage, "not a kubelet's version"},
		{"config aply", exitUsage, "aply"},
		{"config show ../a", exitUsage, "not a node's name"},
		{"config apply", exitUsage, "filename"},
		{"config apply -f good.yaml --pool a --node b", exitUsage, "pool"},
		{"config apply -f good.yaml -o json", exitUsage, "--dry-run"},
		{"config apply -f pool.yaml --node b", exitUsage, "kubelet-pool-edge"},
		{"config apply -f pool.yaml --pool edge", exitFailed, "missing.conf"},
		{"config apply -f bad.yaml", exitFailed, "bad.yaml:2: maxPod"},
		{"config apply -f -", exitFailed, "standard input is empty"},
		{"config diff -f good.yaml -o json", exitFailed, "missing.conf"},
		{"config delete --node=", exitUsage, "--node"},
	} {
		args := strings.Fields("kubelet " + c.line)
		if c.line != "config aply" {
			args = append(args, "--kubeconfig", filepath.Join(t.TempDir(), "missing.conf"))
		}
		status, out, errOut := runLine(t, args...)
		if status != c.status || out != "" || !strings.Contains(errOut, c.says) || strings.Contains(errOut, "hunter2") {
			t.Errorf("%s: status %d, output %q, errors %q", c.line, status, out, errOut)
		}
	}
}
