//go:build e2e

package framework

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/hack/lab"
)

// MakeBundle creates the bundle of a version, with busybox, from the lab's registry and file server, and returns its path. It
// runs without root, and leaves the host blank. It leaves out the one image that only `make lab-extras` builds.
func (n *Node) MakeBundle(t *testing.T, version string, flags ...string) string {
	t.Helper()
	path := "/var/tmp/bundle-" + version + ".tar"
	n.Sh(t, fmt.Sprintf("HOME=/var/tmp setpriv --reuid 65534 --regid 65534 --clear-groups "+
		"bootlet bundle create %s --kubernetes-version %s --mirror http://registry.lab.test:5000 "+
		"--disable network-policy --image %s %s",
		path, version, lab.BusyboxImage, strings.Join(flags, " ")))
	return path
}
