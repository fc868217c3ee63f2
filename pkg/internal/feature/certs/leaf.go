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

// renewedSuffix ends the names of the kubelet's certificates that are written here, and not by the kubelet.
const renewedSuffix = "-renewed.pem"

// leaf is one certificate of a node, in whichever form it is kept.
type leaf struct {
	path string
	// authority is the file name of its pki.Tree.
	authority string
	// profile is what the cluster's settings ask for.
	profile pki.Profile
	// ofKubelet says that the kubelet renews it by itself, for as long as it is valid.
	ofKubelet bool
	// keyApart says that the key has a file of its own, so that the two cannot change at once.
	keyApart bool

	load func() (pki.Pair, error)
	save func(pki.Pair, pki.Authority) error
}

// leaves lists those of a control-plane node.
func (f files) leaves(cluster config.Cluster) []leaf {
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

func (f files) pairLeaf(tree pki.Tree, name string) leaf {
	return leaf{
		path: inPKI(name + ".crt"), authority: tree.File, profile: tree.Leaves[name], keyApart: true,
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

// kubeletLeaves leaves out a serving certificate that is not there: the kubelet asks for its first, if it wants one.
func (f files) kubeletLeaves(name string, addresses []string) []leaf {
	client := pki.Client(names.NodeUserPrefix+name, names.NodesGroup)
	all := []leaf{f.kubeletLeaf(nodestate.KubeletClientCert, client)}
	if _, err := os.Lstat(f.Path(nodestate.KubeletServerCert)); !errors.Is(err, fs.ErrNotExist) {
		serving := client
		serving.Hosts, serving.Usages = append([]string{name}, addresses...), []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
		all = append(all, f.kubeletLeaf(nodestate.KubeletServerCert, serving))
	}
	return all
}

func (f files) kubeletLeaf(path string, profile pki.Profile) leaf {
	return leaf{
		path: path, authority: pki.ClusterCA, profile: profile, ofKubelet: true,
		load: func() (pki.Pair, error) {
			both, err := f.read(path)
			return pki.Split(both), err
		},
		save: func(pair pki.Pair, _ pki.Authority) error { return f.saveForKubelet(path, pair) },
	}
}

// saveForKubelet keeps path a link, since the kubelet refuses to replace a plain file there.
func (f files) saveForKubelet(path string, pair pki.Pair) error {
	if err := f.write(renewedFile(path), slices.Concat(pair.Cert, pair.Key), private); err != nil {
		return err
	}
	return f.change(func() error { return fsutil.Symlink(filepath.Base(renewedFile(path)), f.Path(path)) })
}

func renewedFile(link string) string { return strings.TrimSuffix(link, "-current.pem") + renewedSuffix }

// held is a leaf as it is found.
type held struct {
	pair pki.Pair
	// cert is nil if there is none to be read. whole says that the key is its own.
	cert   *x509.Certificate
	whole  bool
	issued time.Time
}

func (f files) inspect(l leaf) (held, error) {
	pair, err := l.load()
	certs := pki.Certificates(pair.Cert)
	if err != nil || len(certs) == 0 {
		return held{pair: pair}, err
	}
	_, mismatch := pair.Certificate()
	return held{pair: pair, cert: certs[0], whole: mismatch == nil, issued: f.issued(l.path, certs[0])}, nil
}

func (h held) signedBy(ca *x509.Certificate) bool {
	return h.cert != nil && h.cert.CheckSignatureFrom(ca) == nil
}

// issued takes the file's word where it is the earlier, since other signers backdate less than bootlet.
func (f files) issued(path string, cert *x509.Certificate) time.Time {
	issued := cert.NotBefore.Add(pki.Backdating)
	if info, err := os.Stat(f.Path(path)); err == nil && info.ModTime().Before(issued) && info.ModTime().After(cert.NotBefore) {
		issued = info.ModTime().Truncate(time.Second)
	}
	if !issued.Before(cert.NotAfter) {
		return cert.NotBefore
	}
	return issued
}
