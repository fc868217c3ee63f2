package certs

import (
	"crypto/x509"
	"maps"
	"path/filepath"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
)

// kubeconfig is a parsed kubeconfig file. Entries that an administrator has changed or added are kept when it is written.
type kubeconfig struct {
	*clientcmdapi.Config
	// user is the entry with bootlet's certificate, or nil if there is none. cluster is the entry of the same context.
	user    *clientcmdapi.AuthInfo
	cluster *clientcmdapi.Cluster
}

func kubeconfigPath(user assetdir.User) string {
	return filepath.Join(nodestate.KubernetesDir, user.File)
}

// readKubeconfig reads a user's kubeconfig, and finds the entries that belong to this cluster.
func (f nodeFiles) readKubeconfig(user assetdir.User) (kubeconfig, error) {
	data, err := f.read(kubeconfigPath(user))
	if err != nil {
		return kubeconfig{}, err
	}
	var k kubeconfig
	if k.Config, _ = clientcmd.Load(data); k.Config == nil { // a damaged file counts as having no user
		return k, nil
	}
	for _, name := range slices.Sorted(maps.Keys(k.Contexts)) {
		entry, cluster := k.AuthInfos[k.Contexts[name].AuthInfo], k.Clusters[k.Contexts[name].Cluster]
		if entry == nil || cluster == nil {
			continue
		}
		certs := pki.Certificates(entry.ClientCertificateData)
		isOwn := len(certs) > 0 && certs[0].Subject.CommonName == user.Profile.Name && f.trusts(certs[0])
		// Every cluster's administrator has the same name, so the current context decides between two matches.
		if isOwn && (k.user == nil || name == k.CurrentContext) {
			k.user, k.cluster = entry, cluster
		}
	}
	return k, nil
}

func (f nodeFiles) writeKubeconfig(user assetdir.User, k kubeconfig) error {
	data, err := clientcmd.Write(*k.Config)
	if err != nil {
		return err
	}
	return f.write(kubeconfigPath(user), data, privateMode)
}

// trusts reports whether one of the cluster's authorities signed cert.
func (f nodeFiles) trusts(cert *x509.Certificate) bool {
	bundle, _ := f.read(nodestate.CAFile) // without it nothing is renewed
	return slices.ContainsFunc(pki.Certificates(bundle), func(ca *x509.Certificate) bool { return cert.CheckSignatureFrom(ca) == nil })
}

// kubeconfigLeaf returns the leaf that is embedded in a user's kubeconfig. Saving it recreates a missing or damaged file.
func (f nodeFiles) kubeconfigLeaf(cluster config.Cluster, user assetdir.User) leaf {
	return leaf{
		path: kubeconfigPath(user), authority: pki.ClusterCA, profile: user.Profile,
		load: func() (pki.Pair, error) {
			k, err := f.readKubeconfig(user)
			if k.user == nil {
				return pki.Pair{}, err
			}
			return pki.Pair{Cert: k.user.ClientCertificateData, Key: k.user.ClientKeyData}, nil
		},
		save: func(pair pki.Pair, ca pki.Authority) error {
			k, err := f.readKubeconfig(user)
			if err != nil {
				return err
			}
			if k.user != nil {
				k.user.ClientCertificateData, k.user.ClientKeyData = pair.Cert, pair.Key
				return f.writeKubeconfig(user, k)
			}
			data, err := user.Kubeconfig(cluster, ca.Cert, pair)
			if err != nil {
				return err
			}
			return f.write(kubeconfigPath(user), data, privateMode)
		},
	}
}

// editKubeconfigs applies change to this cluster's entry in each kubeconfig that has one.
func (f nodeFiles) editKubeconfigs(cluster config.Cluster, change func(assetdir.User, *clientcmdapi.Cluster)) error {
	for _, user := range assetdir.Users(cluster) {
		k, err := f.readKubeconfig(user)
		if err == nil && k.user != nil {
			change(user, k.cluster)
			err = f.writeKubeconfig(user, k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyCAsToKubeconfigs makes each kubeconfig trust exactly the CAs in ca.crt.
func (f nodeFiles) copyCAsToKubeconfigs(cluster config.Cluster) error {
	bundle, err := f.read(nodestate.CAFile)
	if err != nil {
		return err
	}
	return f.editKubeconfigs(cluster, func(_ assetdir.User, entry *clientcmdapi.Cluster) {
		entry.CertificateAuthority, entry.CertificateAuthorityData = "", bundle
	})
}
