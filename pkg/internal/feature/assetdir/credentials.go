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

// credentials computes the files of tls/ and auth/, reusing what they already hold. It collects problems, and writes nothing.
type credentials struct {
	dir     string
	cluster config.Cluster
	before  renderState
	now     time.Time

	// files are in the order of writing: a key before its certificate, an authority before what it signs.
	files         []file
	ca            []byte
	irreplaceable []string
	signers       []*x509.Certificate
	problems      []error
}

// addAll adds every key, certificate and kubeconfig that the cluster needs to files.
func (k *credentials) addAll() {
	for _, tree := range pki.Trees(k.cluster) {
		ca, ok := k.addAuthority(tree)
		if !ok {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(tree.Leaves)) {
			pair := k.ensureCertificate(ca, k.readPair(name), tree.Leaves[name])
			if name == pki.APIServer {
				pair = ca.WithChain(pair, k.read(crossCerts), k.now)
			}
			k.addPair(name, pair)
		}
		if tree.File == pki.ClusterCA {
			k.ca = ca.Cert
			k.addFile(signerCert, pki.Bundle(ca.Signer()), public)
			k.addKubeconfigs(ca)
		}
	}
	key := k.readOrCreate(serviceAccountKey, pki.NewKey)
	pub, err := pki.PublicKey(key)
	k.addProblem(serviceAccountKey, err, restoreAdvice)
	k.addFile(serviceAccountKey, key, private)
	// During a rotation, tokens of another key are accepted too.
	if accepted := k.read(serviceAccountPub); pki.ShareKey(accepted, pub) {
		pub = accepted
	}
	k.addFile(serviceAccountPub, pub, public)

	encryption := k.readOrCreate(encryptionConfig, pki.NewEncryptionConfig)
	k.addProblem(encryptionConfig, pki.CheckEncryptionConfig(encryption), restoreAdvice)
	k.addFile(encryptionConfig, encryption, private)

	if k.cluster.Etcd.External != nil {
		k.addExternalEtcd(*k.cluster.Etcd.External)
	}
}

// readOrCreate reads a file that cannot be replaced, such as a CA key. It calls create only if the directory has never had that file.
func (k *credentials) readOrCreate(path string, create func() ([]byte, error)) []byte {
	k.irreplaceable = append(k.irreplaceable, path)
	data := k.read(path)
	if data != nil || slices.Contains(k.before.Irreplaceable, path) {
		return data
	}
	data, err := create()
	k.addProblem(path, err, restoreAdvice)
	return data
}

// addAuthority loads or creates the CA of a tree, and adds its files. It returns false if the CA cannot be loaded.
func (k *credentials) addAuthority(tree pki.Tree) (pki.Authority, bool) {
	certPath, keyPath := pairPaths(tree.File)
	var pair pki.Pair
	pair.Key = k.readOrCreate(keyPath, func() ([]byte, error) {
		if k.read(certPath) != nil { // a new key would not fit it
			return nil, nil
		}
		return pki.NewKey()
	})
	pair.Cert = k.readOrCreate(certPath, func() ([]byte, error) {
		ca, _ := pki.NewAuthority(tree.Name, pair.Key, k.now, k.cluster.Certificates.CALifetime.Duration) // a bad key is reported below
		return ca.Cert, nil
	})
	pair.Cert = withoutPrivateKeys(pair.Cert)
	ca, err := pki.LoadAuthority(pair)
	if err != nil {
		k.addProblem(pairName(tree.File), err, restoreAdvice)
		return ca, false
	}
	k.addProblem(certPath, ca.CheckTime(k.now), clockAdvice)
	k.addPair(tree.File, ca.Pair)
	k.signers = append(k.signers, ca.Signer())
	return ca, true
}

// ensureCertificate returns old if it is still right for the profile, and otherwise a new certificate.
func (k *credentials) ensureCertificate(ca pki.Authority, old pki.Pair, profile pki.Profile) pki.Pair {
	pair, err := ca.Ensure(old, profile, k.now, k.cluster.Certificates.LeafLifetime.Duration)
	if err != nil {
		k.problems = append(k.problems, fmt.Errorf("issue a certificate for %s: %w", profile.Name, err))
	}
	return pair
}

// read returns a file of the directory, or nil if it is missing. It repairs the encoding and line ends, since users edit these files.
func (k *credentials) read(path string) []byte {
	data, err := fsutil.ReadText(filepath.Join(k.dir, path), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		k.problems = append(k.problems, err)
	}
	return append([]byte{}, data...)
}

func (k *credentials) readPair(name string) pki.Pair {
	cert, key := pairPaths(name)
	return pki.Pair{Cert: k.read(cert), Key: k.read(key)}
}

func (k *credentials) addFile(path string, data []byte, mode fs.FileMode) {
	k.files = append(k.files, file{path, data, mode})
}

func (k *credentials) addPair(name string, pair pki.Pair) {
	cert, key := pairPaths(name)
	k.addFile(key, pair.Key, private)
	k.addFile(cert, withoutPrivateKeys(pair.Cert), public)
}

// withoutPrivateKeys removes any key from a certificate file, so that it does not reach kubeconfigs or cluster-info.
func withoutPrivateKeys(certificates []byte) []byte {
	if pki.HoldsPrivateKey(certificates) {
		return pki.Split(certificates).Cert
	}
	return certificates
}

// addProblem adds err to the problems, with the file's path and the advice. It does nothing if err is nil.
func (k *credentials) addProblem(path string, err error, advice string) {
	if err != nil {
		k.problems = append(k.problems, fmt.Errorf("%s: %w; %s", filepath.Join(k.dir, path), err, advice))
	}
}

func pairPaths(name string) (cert, key string) {
	return path.Join(TLSDir, name+".crt"), path.Join(TLSDir, name+".key")
}

// pairName names a certificate and its key for a message.
func pairName(name string) string {
	cert, key := pairPaths(name)
	return cert + " and " + path.Base(key)
}
