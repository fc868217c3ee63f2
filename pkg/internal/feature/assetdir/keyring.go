package assetdir

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	signerCert        = TLSDir + "/" + pki.SignerFile
	crossCerts        = TLSDir + "/" + pki.CrossFile
	serviceAccountKey = TLSDir + "/sa.key"
	serviceAccountPub = TLSDir + "/sa.pub"
	encryptionConfig  = TLSDir + "/encryption.yaml"

	restoreAdvice = "restore it from a backup, or render a new cluster into an empty directory"
	clockAdvice   = "set this machine's clock; if it is right, render a new cluster into an empty directory"
)

// keyring works out tls/ and auth/ from what they already hold.
type keyring struct {
	dir     string
	cluster config.Cluster
	before  record
	now     time.Time

	// files are in the order of writing: a key before its certificate, an authority before what it signs.
	files    []file
	ca       []byte
	roots    []string
	signers  []*x509.Certificate
	problems []error
}

func (k *keyring) build() {
	for _, tree := range pki.Trees(k.cluster) {
		ca, ok := k.authority(tree)
		if !ok {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(tree.Leaves)) {
			pair := k.issue(ca, k.readPair(name), tree.Leaves[name])
			if name == pki.APIServer {
				pair = ca.WithChain(pair, k.read(crossCerts), k.now)
			}
			k.addPair(name, pair)
		}
		if tree.File == pki.ClusterCA {
			k.ca = ca.Cert
			k.add(signerCert, pki.Bundle(ca.Signer()), public)
			k.kubeconfigs(ca)
		}
	}
	key := k.root(serviceAccountKey, pki.NewKey)
	pub, err := pki.PublicKey(key)
	k.refuse(serviceAccountKey, err, restoreAdvice)
	k.add(serviceAccountKey, key, private)
	k.add(serviceAccountPub, pub, public)

	encryption := k.root(encryptionConfig, pki.NewEncryptionConfig)
	k.refuse(encryptionConfig, pki.CheckEncryptionConfig(encryption), restoreAdvice)
	k.add(encryptionConfig, encryption, private)

	if k.cluster.Etcd.External != nil {
		k.externalEtcd(*k.cluster.Etcd.External)
	}
}

// root returns a file that a cluster cannot do without. It is made only if there never was one.
func (k *keyring) root(path string, create func() ([]byte, error)) []byte {
	k.roots = append(k.roots, path)
	data := k.read(path)
	if data != nil || slices.Contains(k.before.Roots, path) {
		return data
	}
	data, err := create()
	k.refuse(path, err, restoreAdvice)
	return data
}

func (k *keyring) authority(tree pki.Tree) (pki.Authority, bool) {
	certPath, keyPath := pairPaths(tree.File)
	var pair pki.Pair
	pair.Key = k.root(keyPath, func() ([]byte, error) {
		if k.read(certPath) != nil { // a new key would not fit it
			return nil, nil
		}
		return pki.NewKey()
	})
	pair.Cert = k.root(certPath, func() ([]byte, error) {
		ca, _ := pki.NewAuthority(tree.Name, pair.Key, k.now, k.cluster.Certificates.CALifetime.Duration) // a bad key is reported below
		return ca.Cert, nil
	})
	pair.Cert = withoutPrivateKeys(pair.Cert)
	ca, err := pki.LoadAuthority(pair)
	if err != nil {
		k.refuse(pairName(tree.File), err, restoreAdvice)
		return ca, false
	}
	k.refuse(certPath, ca.CheckTime(k.now), clockAdvice)
	k.addPair(tree.File, ca.Pair)
	k.signers = append(k.signers, ca.Signer())
	return ca, true
}

func (k *keyring) issue(ca pki.Authority, old pki.Pair, profile pki.Profile) pki.Pair {
	pair, err := ca.Ensure(old, profile, k.now, k.cluster.Certificates.LeafLifetime.Duration)
	if err != nil {
		k.problems = append(k.problems, fmt.Errorf("issue a certificate for %s: %w", profile.Name, err))
	}
	return pair
}

// read undoes what an editor or another system does to a text file. It returns nil for a missing one.
func (k *keyring) read(path string) []byte {
	data, err := fsutil.ReadText(filepath.Join(k.dir, path), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		k.problems = append(k.problems, err)
	}
	return append([]byte{}, data...)
}

func (k *keyring) readPair(name string) pki.Pair {
	cert, key := pairPaths(name)
	return pki.Pair{Cert: k.read(cert), Key: k.read(key)}
}

func (k *keyring) add(path string, data []byte, mode fs.FileMode) {
	k.files = append(k.files, file{path, data, mode})
}

func (k *keyring) addPair(name string, pair pki.Pair) {
	cert, key := pairPaths(name)
	k.add(key, pair.Key, private)
	k.add(cert, withoutPrivateKeys(pair.Cert), public)
}

// withoutPrivateKeys keeps a key that shares a file with its certificate out of kubeconfigs and cluster-info.
func withoutPrivateKeys(certificates []byte) []byte {
	if pki.HoldsPrivateKey(certificates) {
		return pki.Split(certificates).Cert
	}
	return certificates
}

// refuse notes err, if there is one.
func (k *keyring) refuse(path string, err error, advice string) {
	if err != nil {
		k.problems = append(k.problems, fmt.Errorf("%s: %w; %s", filepath.Join(k.dir, path), err, advice))
	}
}

func pairPaths(name string) (cert, key string) {
	return path.Join(TLSDir, name+".crt"), path.Join(TLSDir, name+".key")
}

// pairName names both files in a message.
func pairName(name string) string {
	cert, key := pairPaths(name)
	return cert + " and " + path.Base(key)
}
