package nodestate

import (
	"cmp"
	"path/filepath"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

// Node is the handle for a node's files. The zero value is this host.
type Node struct {
	// Root, if set, is a directory that stands for "/". It does not redirect systemd, other programs or the network.
	Root string
}

// Path returns where to open one of the host's paths. Manifests, units and flags hold the host's path itself.
func (n Node) Path(elem ...string) string {
	return filepath.Join(cmp.Or(n.Root, "/"), filepath.Join(elem...))
}

// Has reports whether one of the host's paths exists. A dangling symbolic link does.
func (n Node) Has(elem ...string) bool { return fsutil.Exists(n.Path(elem...)) }

// StateDirs returns the two directories that each hold a copy of the state files.
func (n Node) StateDirs() statefile.Dir { return statefile.Dir{n.Path(StateDir), n.Path(StateCopyDir)} }

// CheckpointDirs returns the two directories that each hold a copy of the DaemonSets' checkpoints.
func (n Node) CheckpointDirs() statefile.Dir { return n.StateDirs().Sub("checkpoints") }

// CertificateExpiry returns when the kubelet's client certificate expires, or zero if it cannot be read.
func (n Node) CertificateExpiry() time.Time {
	certificates, err := certutil.CertsFromFile(n.Path(KubeletClientCert))
	if err != nil {
		return time.Time{}
	}
	return certificates[0].NotAfter
}

// MastersKubeconfig returns where to open the kubeconfig with which bootlet itself acts on a control-plane node.
// On an adopted node, and in a cluster with no profile, a super-admin.conf is not bootlet's, and may have expired.
func (n Node) MastersKubeconfig() string {
	settings, _ := n.Settings() // a host that is being recovered may have neither file
	setup, _ := n.Setup()
	if n.Has(SuperAdminKubeconfig) && !settings.Adopted() && (setup.Role() == Blank || setup.Cluster.Profile != "") {
		return n.Path(SuperAdminKubeconfig)
	}
	return n.Path(AdminKubeconfig)
}
