//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// TestInstall builds the last commit, in a clone, as a user or a release would.
func TestInstall(t *testing.T) {
	const version = "v0.99.0"
	checkout, err := filepath.Abs("..")
	framework.Must(t, err)
	dir := t.TempDir()
	runLocally := func(t *testing.T, script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "bash", "-ec", script, "bash", "file://"+checkout)
		// The Makefile turns cgo off, but a user's environment does not.
		cmd.Dir, cmd.Env = dir, slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "CGO_ENABLED=") })
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("`%s`: %v\n%s", script, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	runLocally(t, `git clone -q "$1" src; git -C src tag `+version)

	bootstrapWith := func(t *testing.T, file, install string) *framework.Node {
		n := framework.NewWatchedNode(t)
		content, err := os.Open(filepath.Join(dir, file))
		framework.Must(t, err)
		framework.Must(t, n.WriteFile(t.Context(), "/root/"+filepath.Base(file), content, 0o755))
		framework.Must(t, content.Close())
		n.Sh(t, "rm /usr/local/bin/bootlet; "+install)
		n.Sh(t, "bootlet version | grep '^bootlet "+version+" linux/amd64'; bootlet up")
		n.StartWeb(t)
		return n
	}

	t.Run("from a package, which the node then does not need", func(t *testing.T) {
		t.Log(runLocally(t, "make -C src dist TARGETS=linux/amd64; cd src/dist; "+
			"sha256sum --check SHA256SUMS; test -s bootlet-0.99.0-1.x86_64.rpm"))
		n := bootstrapWith(t, "src/dist/bootlet_0.99.0_amd64.deb", "dpkg --install bootlet_*.deb")
		n.Sh(t, "dpkg --purge bootlet; ! command -v bootlet; systemctl restart kubelet bootlet; ln -s /opt/bootlet/bin/bootlet /usr/local/bin/")
		n.WaitHealthy(t)
	})

	t.Run("with go install", func(t *testing.T) {
		// -buildvcs=auto is Go's default, which a machine's GOFLAGS may have changed.
		runLocally(t, "GOBIN=$PWD/bin go -C src install -buildvcs=auto ./cmd/bootlet")
		bootstrapWith(t, "bin/bootlet", "mv bootlet /usr/local/bin/")
	})
}
