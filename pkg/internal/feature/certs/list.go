package certs

import (
	"bytes"
	"crypto/x509"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// List returns this node's certificates and the CAs that it trusts, sorted by path. The result changes only when the files do.
func List(node nodestate.Node) []report.Certificate {
	setup, _ := node.Setup() // without one, all that is found is listed
	return filesOf(node).list(setup.Role() == nodestate.Worker)
}

// list implements List. On a worker it reads only ca.crt and the kubelet's certificates, because other files are the user's.
// The exception is a worker that has the CA's key, left by an unfinished control-plane join.
func (f nodeFiles) list(worker bool) []report.Certificate {
	patterns := []string{nodestate.CAFile, nodestate.KubeletClientCert, nodestate.KubeletServerCert}
	if !worker || f.Has(inPKI(pki.ClusterCA+".key")) {
		patterns = append(patterns[1:], nodestate.PKIDir+"/*.crt", nodestate.PKIDir+"/*etcd/*.crt", nodestate.KubernetesDir+"/*.conf")
	}
	var found []report.Certificate
	for _, pattern := range patterns {
		paths, _ := fs.Glob(os.DirFS(f.Path()), strings.TrimPrefix(pattern, "/")) // the patterns are well formed
		for _, path := range paths {
			for _, cert := range f.certificatesIn("/" + path) {
				found = append(found, f.describe("/"+path, cert))
			}
		}
	}
	slices.SortStableFunc(found, func(a, b report.Certificate) int { return strings.Compare(a.Path, b.Path) })
	return found
}

// certificatesIn returns the leaf in a file without its chain, or all CAs of a bundle.
func (f nodeFiles) certificatesIn(path string) []*x509.Certificate {
	data, err := f.read(path)
	if name := filepath.Base(path); err != nil || name == pki.SignerFile || name == pki.CrossFile {
		return nil
	}
	if filepath.Ext(path) == ".conf" {
		_, credential, _ := kube.ParseKubeconfig(data) // a damaged one has none
		data = credential.Cert
	}
	certs := pki.Certificates(data)
	if len(certs) > 0 && !certs[0].IsCA {
		return certs[:1]
	}
	return certs
}

// describe returns the entry for cert in the node's report.
func (f nodeFiles) describe(path string, cert *x509.Certificate) report.Certificate {
	share := warnShare
	if filepath.Dir(path) == nodestate.KubeletPKIDir {
		share = kubeletWarnShare
	}
	return report.Certificate{
		Path: strings.ToValidUTF8(path, "?"), NotAfter: cert.NotAfter, Authority: cert.IsCA, Issuer: issuerID(cert),
		WarnAfter: timeAtShare(f.issueTime(path, cert), cert.NotAfter, share),
	}
}

// issuerID returns the key ID of cert's issuer, in hex. For a self-signed CA, that is its own key ID.
func issuerID(cert *x509.Certificate) string {
	if len(cert.AuthorityKeyId) == 0 && bytes.Equal(cert.RawIssuer, cert.RawSubject) {
		return hex.EncodeToString(cert.SubjectKeyId)
	}
	return hex.EncodeToString(cert.AuthorityKeyId)
}

// LastChange returns a time that advances whenever bootlet or the kubelet replaces a file that List reads. It is cheaper than List.
func LastChange(node nodestate.Node) (last time.Time) {
	for _, dir := range []string{nodestate.KubernetesDir, nodestate.PKIDir, nodestate.PKIDir + "/etcd", nodestate.KubeletPKIDir} {
		if info, err := os.Stat(node.Path(dir)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
