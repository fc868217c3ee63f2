package assetdir

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// The copies have names of their own, so that they never replace the keys of a local etcd.
const (
	externalEtcdCA     = TLSDir + "/external-etcd/ca.crt"
	externalEtcdClient = "external-etcd/client"
)

// ExternalEtcdFiles returns the paths of an asset directory's copies of the files that etcd.external names.
func ExternalEtcdFiles(dir string) (ca, cert, key string) {
	cert, key = pairPaths(externalEtcdClient)
	return filepath.Join(dir, externalEtcdCA), filepath.Join(dir, cert), filepath.Join(dir, key)
}

// addExternalEtcd checks the CA, certificate and key that etcd.external names, and adds copies of them.
func (k *credentials) addExternalEtcd(etcd config.ExternalEtcd) {
	var earlier config.ExternalEtcd
	if k.before.Cluster.Etcd.External != nil {
		earlier = *k.before.Cluster.Etcd.External
	}
	fetch := func(field, source, earlierSource, copied string) (pki.Pair, bool) {
		data, err := fsutil.ReadText(source, maxFileSize)
		// The directory may have been carried here from the machine that has the originals.
		if errors.Is(err, fs.ErrNotExist) && source == earlierSource {
			if data = k.read(copied); data != nil {
				err = nil
			}
		}
		if err != nil {
			k.problems = append(k.problems, fmt.Errorf("etcd.external.%s: %w", field, err))
		}
		// One file may hold both, and a key must not land in a certificate's public copy.
		return pki.Split(data), err == nil
	}
	certPath, keyPath := pairPaths(externalEtcdClient)
	ca, haveCA := fetch("caFile", etcd.CAFile, earlier.CAFile, externalEtcdCA)
	cert, haveCert := fetch("certFile", etcd.CertFile, earlier.CertFile, certPath)
	key, haveKey := fetch("keyFile", etcd.KeyFile, earlier.KeyFile, keyPath)
	client := pki.Pair{Cert: cert.Cert, Key: key.Key}

	if haveCA && checkBundle(ca.Cert) != nil {
		k.problems = append(k.problems, fmt.Errorf("etcd.external.caFile: %s holds no certificate; give etcd's authority, in PEM", etcd.CAFile))
	}
	if _, err := client.Certificate(); haveCert && haveKey && err != nil {
		const advice = "give a client certificate and its unencrypted key, in PEM"
		k.problems = append(k.problems, fmt.Errorf("etcd.external.certFile and keyFile: %w; %s", err, advice))
	}
	k.addFile(externalEtcdCA, ca.Cert, public)
	k.addPair(externalEtcdClient, client)
}

// checkBundle refuses a PEM file that has no certificate, or a damaged one.
func checkBundle(data []byte) error {
	if _, err := certutil.ParseCertsPEM(data); err != nil {
		return errors.New("the certificate is missing or damaged")
	}
	return nil
}
