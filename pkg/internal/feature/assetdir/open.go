package assetdir

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const renderAdvice = "run bootlet render again, which mends it"

// Assets is an asset directory that was rendered completely.
type Assets struct {
	Dir     string
	Cluster config.Cluster
}

// Open reads an asset directory and checks its keys and certificates. The error
// is fs.ErrNotExist only when no render has finished there.
func Open(dir string) (Assets, error) {
	r, err := readRecord(dir)
	if err != nil {
		return Assets{}, err
	}
	if !r.Complete {
		return Assets{}, fmt.Errorf("%s holds no finished render (%w): run bootlet render", dir, fs.ErrNotExist)
	}
	a := Assets{Dir: dir, Cluster: r.Cluster}
	if _, err := a.inspect(); err != nil {
		return Assets{}, err
	}
	return a, nil
}

// CheckClock reports the first certificate that is not valid at now. A wrong clock fails them all alike.
func (a Assets) CheckClock(now time.Time) error {
	certificates, err := a.inspect()
	if err != nil {
		return err
	}
	for _, c := range certificates {
		if err := pki.CheckTime(c.Certificate, now); err != nil {
			return fmt.Errorf("%s: %w; %s", filepath.Join(a.Dir, c.path), err, c.advice)
		}
	}
	return nil
}

// certificate carries what to do when it is out of date.
type certificate struct {
	*x509.Certificate
	path, advice string
}

// inspect returns every certificate, an authority before what it signed.
func (a Assets) inspect() ([]certificate, error) {
	k := keyring{dir: a.Dir}
	var found []certificate
	for _, tree := range pki.Trees(a.Cluster) {
		ca, err := pki.LoadAuthority(k.readPair(tree.File))
		if err != nil {
			k.refuse(pairName(tree.File), err, restoreAdvice)
			continue
		}
		caPath, _ := pairPaths(tree.File)
		found = append(found, certificate{ca.Signer(), caPath, clockAdvice})
		verify := func(path, name string, pair pki.Pair) {
			cert, err := ca.Verify(pair)
			k.refuse(name, err, renderAdvice)
			found = append(found, certificate{cert, path, "set this machine's clock; if it is right, " + renderAdvice})
		}
		for _, name := range slices.Sorted(maps.Keys(tree.Leaves)) {
			path, _ := pairPaths(name)
			verify(path, pairName(name), k.readPair(name))
		}
		if tree.File == pki.ClusterCA {
			if signer := pki.Certificates(k.read(signerCert)); len(signer) != 1 || !signer[0].Equal(ca.Signer()) {
				k.refuse(signerCert, errors.New("it is missing, or does not belong to ca.key"), renderAdvice)
			}
			for _, u := range Users(a.Cluster) {
				_, credential, _ := kube.ParseKubeconfig(k.read(u.path())) // verify refuses an empty one
				verify(u.path(), u.path(), credential)
			}
			verify(kubeletClient, kubeletClient, pki.Split(k.read(kubeletClient)))
		}
	}
	if a.Cluster.Etcd.External != nil {
		k.refuse(externalEtcdCA, checkBundle(k.read(externalEtcdCA)), renderAdvice)
		cert, err := k.readPair(externalEtcdClient).Certificate()
		k.refuse(pairName(externalEtcdClient), err, renderAdvice)
		path, _ := pairPaths(externalEtcdClient)
		found = append(found, certificate{cert, path, "set this machine's clock; if it is right, renew etcd.external.certFile and render again"})
	}
	k.inspectRest()
	return found, errors.Join(k.problems...)
}

// inspectRest checks the files that hold no certificate.
func (k *keyring) inspectRest() {
	pub, err := pki.PublicKey(k.read(serviceAccountKey))
	k.refuse(serviceAccountKey, err, restoreAdvice)
	if err == nil && !bytes.Contains(k.read(serviceAccountPub), bytes.TrimSpace(pub)) {
		k.refuse(serviceAccountPub, errors.New("it is missing, or does not belong to sa.key"), renderAdvice)
	}
	k.refuse(encryptionConfig, pki.CheckEncryptionConfig(k.read(encryptionConfig)), restoreAdvice)
	if kubeconfig, err := clientcmd.Load(k.read(kubeletKubeconfig)); err != nil || len(kubeconfig.AuthInfos) == 0 {
		k.refuse(kubeletKubeconfig, errors.New("it is missing or damaged"), renderAdvice)
	}
}

// ReadCA returns an asset directory's ca.crt, or nil if it has none that can be read. It does not wait on a named pipe.
func ReadCA(dir string) []byte {
	cert, _ := pairPaths(pki.ClusterCA)
	ca, _ := readFile(filepath.Join(dir, cert))
	return ca
}
