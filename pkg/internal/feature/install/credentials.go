package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// maxKeyFile is the size limit of each file that is installed from an asset directory.
const maxKeyFile = 1 << 20

// WriteCA writes the cluster's CA certificate. It comes before all other files, because a later preflight recognizes
// this cluster's files by it.
func WriteCA(node nodestate.Node, ca []byte) error {
	path := node.Path(nodestate.CAFile)
	own, _ := os.ReadFile(path) // a blank host has none
	// A node that joins again is given only one CA, and must not lose the second one that it trusts during a rotation.
	if given := pki.Certificates(ca); len(given) == 1 && pki.BundleContains(own, given[0]) {
		return nil
	}
	if err := checkNotStale(path, ca); err != nil {
		return err
	}
	return fsutil.WriteFile(path, ca, 0o644)
}

// checkNotStale returns an error if the CA at path is a later one than ca, since installing ca would undo a rotation.
func checkNotStale(path string, ca []byte) error {
	if own, _ := os.ReadFile(path); pki.Supersedes(own, ca) {
		return hint.Errorf("the CA in %s has been rotated, and the keys to install are from before that", path).
			Fix("use an asset directory or a token made since")
	}
	return nil
}

// CopyControlPlaneKeys copies an asset directory's keys and kubeconfigs to the host, except the kubelet's and the files of tls/ in except.
func CopyControlPlaneKeys(node nodestate.Node, assetDir string, except ...string) error {
	keys := filepath.Join(assetDir, assetdir.TLSDir)
	ca, err := os.ReadFile(filepath.Join(keys, filepath.Base(nodestate.CAFile)))
	if err != nil {
		return err
	}
	if err := checkNotStale(node.Path(nodestate.CAFile), ca); err != nil {
		return err
	}
	err = filepath.WalkDir(keys, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		below, err := filepath.Rel(keys, path)
		if err != nil || slices.Contains(except, below) {
			return err
		}
		return copyFile(path, node.Path(nodestate.PKIDir, below))
	})
	if err != nil {
		return err
	}
	for _, name := range controlPlaneKubeconfigs() {
		from, to := filepath.Join(assetDir, assetdir.AuthDir, name), node.Path(nodestate.KubernetesDir, name)
		// A cluster with no profile has no super-admin.conf.
		if name == filepath.Base(nodestate.SuperAdminKubeconfig) && !fsutil.Exists(from) {
			continue
		}
		if err := copyFile(from, to); err != nil {
			return err
		}
	}
	return WriteControlPlaneFiles(node)
}

func controlPlaneKubeconfigs() []string {
	return []string{"admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"}
}

// WriteNodeCredential installs the kubelet's kubeconfig, and its certificate and key, which are one PEM.
func WriteNodeCredential(node nodestate.Node, kubeconfig, credential []byte) error {
	if err := fsutil.WriteFile(node.Path(nodestate.KubeletKubeconfig), kubeconfig, 0o600); err != nil {
		return err
	}
	// The kubelet moves this link when it renews its certificate, and refuses a plain file there.
	first := node.Path(nodestate.KubeletPKIDir, "kubelet-client-first.pem")
	if err := fsutil.WriteFile(first, credential, 0o600); err != nil {
		return err
	}
	return fsutil.Symlink(first, node.Path(nodestate.KubeletClientCert))
}

// copyFile copies a key, certificate or kubeconfig. It sets the mode by the kind of file, since an asset
// directory may have been transferred in a way that loses modes.
func copyFile(from, to string) error {
	content, err := fsutil.ReadFile(from, maxKeyFile)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if extension := filepath.Ext(to); (extension == ".crt" || extension == ".pub") && !pki.HoldsPrivateKey(content) {
		mode = 0o644
	}
	return fsutil.WriteFile(to, content, mode)
}

// CopyCredentials copies an asset directory's CA, keys and kubeconfigs to the host, including the kubelet's, except
// the files of tls/ in except.
func CopyCredentials(node nodestate.Node, assetDir string, except ...string) error {
	ca, caErr := os.ReadFile(filepath.Join(assetDir, assetdir.TLSDir, "ca.crt"))
	kubeconfig, kubeconfigErr := os.ReadFile(filepath.Join(assetDir, assetdir.AuthDir, "kubelet.conf"))
	credential, credentialErr := os.ReadFile(filepath.Join(assetDir, assetdir.AuthDir, "kubelet-client.pem"))
	if err := errors.Join(caErr, kubeconfigErr, credentialErr); err != nil {
		return err
	}
	if err := WriteCA(node, ca); err != nil {
		return err
	}
	return errors.Join(CopyControlPlaneKeys(node, assetDir, except...), WriteNodeCredential(node, kubeconfig, credential))
}
