//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// makeBundle makes a version's bundle, with busybox, from the lab's registry and file server, and returns its path.
// It does so without root, and leaves the host blank.
func (n *node) makeBundle(t *testing.T, version string, flags ...string) string {
	t.Helper()
	path := "/var/tmp/bundle-" + version + ".tar"
	n.sh(t, fmt.Sprintf("HOME=/var/tmp setpriv --reuid 65534 --regid 65534 --clear-groups "+
		"bootlet bundle create %s --kubernetes-version %s --mirror http://registry.lab.test:5000 --image %s %s",
		path, version, lab.BusyboxImage, strings.Join(flags, " ")))
	return path
}

// copyTo streams a file to the same path in another node, where only root may read it.
func (n *node) copyTo(t *testing.T, other *node, path string) {
	t.Helper()
	cat := n.Command(t.Context(), "cat", path)
	content, err := cat.StdoutPipe()
	must(t, err)
	must(t, cat.Start())
	must(t, other.WriteFile(t.Context(), path, content, 0o600))
	must(t, cat.Wait())
}
