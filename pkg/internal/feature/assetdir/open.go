package assetdir

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

const renderAdvice = "run bootlet render again, which repairs it"

// Assets is an asset directory that was rendered completely.
type Assets struct {
	Dir     string
	Cluster config.Cluster
}

// Open reads an asset directory and checks its keys and certificates. The error
// is fs.ErrNotExist only when no render has finished there.
func Open(dir string) (Assets, error) {
	r, err := readState(dir)
	if err != nil {
		return Assets{}, err
	}
	if !r.Complete {
		return Assets{}, fmt.Errorf("%s holds no finished render (%w): run bootlet render", dir, fs.ErrNotExist)
	}
	a := Assets{Dir: dir, Cluster: r.Cluster}
	if _, err := a.checkCredentials(); err != nil {
		return Assets{}, err
	}
	return a, nil
}

// CheckClock returns an error for the first certificate that is not valid at now. One is enough, since a wrong clock affects them all.
func (a Assets) CheckClock(now time.Time) error {
	certificates, err := a.checkCredentials()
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

// certificate is a certificate with its path, and the advice for when it is not valid at the present time.
type certificate struct {
	*x509.Certificate
	path, advice string
}

// checkCredentials checks the directory's keys and certificates, but not their dates. It returns the certificates, each CA before those
// it signed.
func (a Assets) checkCredentials() ([]certificate, error) {
	k := credentials{dir: a.Dir}
	var found []certificate
	for _, tree := range pki.Trees(a.Cluster) {
		ca, err := pki.LoadAuthority(k.readPair(tree.File))
		if err != nil {
			k.addProblem(pairName(tree.File), err, restoreAdvice)
			continue
		}
		caPath, _ := pairPaths(tree.File)
		found = append(found, certificate{ca.Signer(), caPath, clockAdvice})
		verify := func(path, name string, pair pki.Pair) {
			cert, err := ca.Verify(pair)
			k.addProblem(name, err, renderAdvice)
			found = append(found, certificate{cert, path, "set this machine's clock; if it is right, " + renderAdvice})
		}
		for _, name := range slices.Sorted(maps.Keys(tree.Leaves)) {
			path, _ := pairPaths(name)
			verify(path, pairName(name), k.readPair(name))
		}
		if tree.File == pki.ClusterCA {
			if signer := pki.Certificates(k.read(signerCert)); len(signer) != 1 || !signer[0].Equal(ca.Signer()) {
				k.addProblem(signerCert, errors.New("it is missing, or does not belong to ca.key"), renderAdvice)
			}
			for _, u := range Users(a.Cluster) {
				_, credential, _ := kube.ParseKubeconfig(k.read(u.path())) // verify refuses an empty one
				verify(u.path(), u.path(), credential)
			}
			verify(kubeletClient, kubeletClient, pki.Split(k.read(kubeletClient)))
		}
	}
	if a.Cluster.Etcd.External != nil {
		k.addProblem(externalEtcdCA, checkBundle(k.read(externalEtcdCA)), renderAdvice)
		cert, err := k.readPair(externalEtcdClient).Certificate()
		k.addProblem(pairName(externalEtcdClient), err, renderAdvice)
		path, _ := pairPaths(externalEtcdClient)
		found = append(found, certificate{cert, path, "set this machine's clock; if it is right, renew etcd.external.certFile and render again"})
	}
	k.checkOtherFiles()
	return found, errors.Join(k.problems...)
}

// checkOtherFiles checks the service account's keys, the encryption config and the kubelet's kubeconfig.
func (k *credentials) checkOtherFiles() {
	pub, err := pki.PublicKey(k.read(serviceAccountKey))
	k.addProblem(serviceAccountKey, err, restoreAdvice)
	if err == nil && !bytes.Contains(k.read(serviceAccountPub), bytes.TrimSpace(pub)) {
		k.addProblem(serviceAccountPub, errors.New("it is missing, or does not belong to sa.key"), renderAdvice)
	}
	k.addProblem(encryptionConfig, pki.CheckEncryptionConfig(k.read(encryptionConfig)), restoreAdvice)
	if kubeconfig, err := clientcmd.Load(k.read(kubeletKubeconfig)); err != nil || len(kubeconfig.AuthInfos) == 0 {
		k.addProblem(kubeletKubeconfig, errors.New("it is missing or damaged"), renderAdvice)
	}
}

// ReadCA returns an asset directory's ca.crt, or nil if it has none that can be read. It does not wait on a named pipe.
func ReadCA(dir string) []byte {
	cert, _ := pairPaths(pki.ClusterCA)
	ca, _ := readFile(filepath.Join(dir, cert))
	return ca
}

// TokenKeys returns the public keys that have signed a cluster's tokens, from its directory of keys. They identify the cluster
// through every rotation.
func TokenKeys(dir string) []byte {
	// A missing file holds no key.
	accepted, _ := os.ReadFile(filepath.Join(dir, pki.AcceptedKeysFile))
	retired, _ := os.ReadFile(filepath.Join(dir, pki.RetiredKeysFile))
	return pki.JoinKeys(accepted, retired)
}
