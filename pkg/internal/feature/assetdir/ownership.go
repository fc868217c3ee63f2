package assetdir

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"errors"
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
func (k *credentials) checkReplaceable(f file) error {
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
	// An irreplaceable file is an input. It is rewritten only to fix its mode, its line ends or the order of its certificates.
	case raw == nil, bytes.Equal(old, f.data), slices.Contains(k.irreplaceable, f.path), k.before.wrote(f.path, old):
		return nil
	case k.before.Written[f.path] != nil && k.isEditedOrDamaged(f, old):
		return nil
	}
	return fmt.Errorf("%s is not bootlet's, and bootlet needs that name: rename or remove it", path)
}

// checkLink refuses a symbolic link whose target is missing or would have to change. A write would replace the link with a file.
func checkLink(path, target string, content, want []byte) error {
	switch {
	case content == nil:
		return fmt.Errorf("%s is a link to %s, which is missing: bring that back, or remove the link", path, target)
	case !bytes.Equal(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), want):
		return fmt.Errorf("%s is a link to %s, which would have to change: remove the link, or put a copy in its place", path, target)
	}
	return nil
}

// isEditedOrDamaged reports whether old is bootlet's own file after an edit or damage, and not another file that the user put
// in its place.
func (k *credentials) isEditedOrDamaged(f file, old []byte) bool {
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
func (k *credentials) issuedAll(data []byte) bool {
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

// UnusedKeys lists the user's own private keys in tls/ that the cluster has no use for, such as that of an offline
// root authority. A key is used if the cluster's settings or another of the user's files in tls/ names it.
// The paths are relative to tls/.
func UnusedKeys(dir string) ([]string, error) {
	r, err := readState(dir)
	if err != nil {
		return nil, err
	}
	references, err := json.Marshal(r.Cluster)
	var keys []string
	walkErr := fs.WalkDir(os.DirFS(filepath.Join(dir, TLSDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || r.Written[TLSDir+"/"+name] != nil {
			return err
		}
		content, err := readFile(filepath.Join(dir, TLSDir, name))
		if pki.HoldsPrivateKey(content) {
			keys = append(keys, name)
		} else {
			references = append(references, content...)
		}
		return err
	})
	return slices.DeleteFunc(keys, func(name string) bool { return bytes.Contains(references, []byte(name)) }), errors.Join(err, walkErr)
}
