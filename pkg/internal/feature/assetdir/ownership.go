package assetdir

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// checkReplaceable refuses to write f over a link, or over a file that is not bootlet's.
func (k *keyring) checkReplaceable(f file) error {
	path := filepath.Join(k.dir, f.path)
	raw, err := readFile(path)
	if err != nil {
		return err
	}
	old, err := strictyaml.DecodeText(path, raw)
	if err != nil {
		old = raw
	}
	if f.mode == public && pki.HoldsPrivateKey(old) {
		return fmt.Errorf("%s holds a private key, and its content is public: keep the key only in a .key file", path)
	}
	if target, err := os.Readlink(path); err == nil {
		return checkLink(path, target, raw, f.data)
	}
	switch {
	// A root is input: it is written again only to mend its mode, line ends or order.
	case raw == nil, bytes.Equal(old, f.data), slices.Contains(k.roots, f.path), k.before.wrote(f.path, old):
		return nil
	case k.before.Written[f.path] != nil && k.isEditedOrDamaged(f, old):
		return nil
	}
	return fmt.Errorf("%s is not bootlet's, and bootlet needs that name: rename or remove it", path)
}

// checkLink accepts a symbolic link only if it needs no write, which would put a copy of its target in its place.
func checkLink(path, target string, content, want []byte) error {
	switch {
	case content == nil:
		return fmt.Errorf("%s is a link to %s, which is missing: bring that back, or remove the link", path, target)
	case !bytes.Equal(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), want):
		return fmt.Errorf("%s is a link to %s, which would have to change: remove the link, or put a copy in its place", path, target)
	}
	return nil
}

// isEditedOrDamaged tells a changed file of bootlet's from another that has been put in its place.
func (k *keyring) isEditedOrDamaged(f file, old []byte) bool {
	// Each manifest begins with the same comment, and each kubeconfig with the same keys.
	const commonStart = 64
	startsAlike := bytes.HasPrefix(f.data, old[:min(len(old), commonStart)])
	switch filepath.Ext(f.path) {
	case ".yaml":
		return startsAlike
	case ".conf":
		kubeconfig, err := clientcmd.Load(old)
		if err != nil || len(kubeconfig.AuthInfos) == 0 {
			return startsAlike
		}
		for name, user := range kubeconfig.AuthInfos {
			named := strings.HasSuffix(name, "@"+k.cluster.Name) || strings.HasSuffix(name, "@"+k.before.Cluster.Name)
			if !named || !k.issuedAll(user.ClientCertificateData) {
				return false
			}
		}
		return len(kubeconfig.AuthInfos) == 1 && len(kubeconfig.Clusters) <= 1
	default:
		return k.issuedAll(old) && bytes.Contains(f.data, pki.Split(old).Key)
	}
}

// issuedAll reports whether the cluster's authorities have signed every certificate in a PEM file.
func (k *keyring) issuedAll(data []byte) bool {
	for _, cert := range pki.Certificates(data) {
		if !slices.ContainsFunc(k.signers, func(ca *x509.Certificate) bool { return cert.Equal(ca) || cert.CheckSignatureFrom(ca) == nil }) {
			return false
		}
	}
	return true
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
