package certs

import (
	"crypto/x509"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// renewedSuffix ends the file names of the kubelet certificates that bootlet writes, as opposed to the kubelet itself.
const renewedSuffix = "-renewed.pem"

// leaf describes one of a node's non-CA certificates, and how it is stored: beside its key, in a kubeconfig, or in a kubelet's file.
type leaf struct {
	path string
	// authority is the file name of its pki.Tree.
	authority string
	// profile is what the cluster's settings ask for.
	profile pki.Profile
	// renewedByKubelet means that the kubelet renews the certificate by itself, as long as it has not expired.
	renewedByKubelet bool
	// separateKeyFile means that the key has its own file, so that key and certificate cannot change atomically.
	separateKeyFile bool

	load func() (pki.Pair, error)
	save func(pki.Pair, pki.Authority) error
}

// leaves returns all leaves of a control-plane node.
func (f nodeFiles) leaves(cluster config.Cluster) []leaf {
	var all []leaf
	for _, tree := range pki.Trees(cluster) {
		for _, name := range slices.Sorted(maps.Keys(tree.Leaves)) {
			all = append(all, f.pairLeaf(tree, name))
		}
	}
	for _, user := range assetdir.Users(cluster) {
		all = append(all, f.kubeconfigLeaf(cluster, user))
	}
	return append(all, f.kubeletLeaves(cluster.Node.Name, cluster.Node.Addresses)...)
}

// pairLeaf returns a leaf that is stored as NAME.crt and NAME.key. The API server's is saved with its cross-signed chain.
func (f nodeFiles) pairLeaf(tree pki.Tree, name string) leaf {
	return leaf{
		path: inPKI(name + ".crt"), authority: tree.File, profile: tree.Leaves[name], separateKeyFile: true,
		load: func() (pki.Pair, error) { return f.readPair(name) },
		save: func(pair pki.Pair, ca pki.Authority) error {
			if name == pki.APIServer {
				cross, err := f.read(inPKI(pki.CrossFile))
				if err != nil {
					return err
				}
				pair = ca.WithChain(pair, cross, f.now())
			}
			return f.writePair(name, pair)
		},
	}
}

// kubeletLeaves returns the kubelet's client certificate and, if its file exists, its serving certificate.
// The kubelet requests its first serving certificate itself, if it is configured to use one.
func (f nodeFiles) kubeletLeaves(name string, addresses []string) []leaf {
	client := pki.Client(names.NodeUserPrefix+name, names.NodesGroup)
	all := []leaf{f.kubeletLeaf(nodestate.KubeletClientCert, client)}
	if _, err := os.Lstat(f.Path(nodestate.KubeletServerCert)); !errors.Is(err, fs.ErrNotExist) {
		serving := client
		serving.Hosts, serving.Usages = append([]string{name}, addresses...), []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		all = append(all, f.kubeletLeaf(nodestate.KubeletServerCert, serving))
	}
	return all
}

func (f nodeFiles) kubeletLeaf(path string, profile pki.Profile) leaf {
	return leaf{
		path: path, authority: pki.ClusterCA, profile: profile, renewedByKubelet: true,
		load: func() (pki.Pair, error) {
			both, err := f.read(path)
			return pki.Split(both), err
		},
		save: func(pair pki.Pair, _ pki.Authority) error { return f.saveForKubelet(path, pair) },
	}
}

// saveForKubelet writes a kubelet certificate to its own file, and links path to it. The kubelet refuses to replace a regular file at path.
func (f nodeFiles) saveForKubelet(path string, pair pki.Pair) error {
	if err := f.write(renewedFile(path), slices.Concat(pair.Cert, pair.Key), privateMode); err != nil {
		return err
	}
	return f.change(func() error { return fsutil.Symlink(filepath.Base(renewedFile(path)), f.Path(path)) })
}

func renewedFile(link string) string { return strings.TrimSuffix(link, "-current.pem") + renewedSuffix }

// storedLeaf is a leaf's current content on disk.
type storedLeaf struct {
	pair pki.Pair
	// cert is nil if the certificate is missing or damaged. keyMatches means that the stored key belongs to it.
	cert       *x509.Certificate
	keyMatches bool
	issued     time.Time
}

func (f nodeFiles) readLeaf(l leaf) (storedLeaf, error) {
	pair, err := l.load()
	certs := pki.Certificates(pair.Cert)
	if err != nil || len(certs) == 0 {
		return storedLeaf{pair: pair}, err
	}
	_, mismatch := pair.Certificate()
	return storedLeaf{pair: pair, cert: certs[0], keyMatches: mismatch == nil, issued: f.issueTime(l.path, certs[0])}, nil
}

func (stored storedLeaf) signedBy(ca *x509.Certificate) bool {
	return stored.cert != nil && stored.cert.CheckSignatureFrom(ca) == nil
}

// issueTime estimates when cert was issued, from its NotBefore and bootlet's backdating.
// It uses the file's mtime if that is earlier, because other signers backdate less than bootlet.
func (f nodeFiles) issueTime(path string, cert *x509.Certificate) time.Time {
	issued := cert.NotBefore.Add(pki.Backdating)
	if info, err := os.Stat(f.Path(path)); err == nil && info.ModTime().Before(issued) && info.ModTime().After(cert.NotBefore) {
		issued = info.ModTime().Truncate(time.Second)
	}
	if !issued.Before(cert.NotAfter) {
		return cert.NotBefore
	}
	return issued
}
