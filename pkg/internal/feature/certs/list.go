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

// List reads this node's certificates, and the authorities that it trusts, in the order of their paths.
// It gives the same for as long as the files are the same.
func List(node nodestate.Node) []report.Certificate {
	setup, _ := node.Setup() // without one, all that is found is listed
	return filesOf(node).list(setup.Role() == nodestate.Worker)
}

// list passes over a worker's other files, which are the user's, unless a join of the control plane has left it the CA's key.
func (f files) list(worker bool) []report.Certificate {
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

// certificatesIn gives a file's leaf without its chain, or all of its authorities.
func (f files) certificatesIn(path string) []*x509.Certificate {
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

func (f files) describe(path string, cert *x509.Certificate) report.Certificate {
	share := late
	if filepath.Dir(path) == nodestate.KubeletPKIDir {
		share = kubeletLate
	}
	return report.Certificate{
		Path: strings.ToValidUTF8(path, "?"), NotAfter: cert.NotAfter, Authority: cert.IsCA, Issuer: issuerID(cert),
		WarnAfter: partWay(f.issued(path, cert), cert.NotAfter, share),
	}
}

// issuerID is its own for a self-signed authority.
func issuerID(cert *x509.Certificate) string {
	if len(cert.AuthorityKeyId) == 0 && bytes.Equal(cert.RawIssuer, cert.RawSubject) {
		return hex.EncodeToString(cert.SubjectKeyId)
	}
	return hex.EncodeToString(cert.AuthorityKeyId)
}

// LastChange is cheap, and moves whenever bootlet or the kubelet replaces one of the files of List.
func LastChange(node nodestate.Node) (last time.Time) {
	for _, dir := range []string{nodestate.KubernetesDir, nodestate.PKIDir, nodestate.PKIDir + "/etcd", nodestate.KubeletPKIDir} {
		if info, err := os.Stat(node.Path(dir)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
