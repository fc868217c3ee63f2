package assetdir

import (
	"fmt"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

const (
	kubeletKubeconfig = AuthDir + "/kubelet.conf"
	kubeletClient     = AuthDir + "/kubelet-client.pem"
)

// User is a kubeconfig that holds its own credential.
type User struct {
	File, Server string
	Profile      pki.Profile
}

func (u User) path() string { return AuthDir + "/" + u.File }

// Kubeconfig is the user's file.
func (u User) Kubeconfig(cluster config.Cluster, ca []byte, credential pki.Pair) ([]byte, error) {
	return kubeconfig(cluster, u.Profile.Name,
		&clientcmdapi.Cluster{Server: u.Server, CertificateAuthorityData: ca},
		&clientcmdapi.AuthInfo{ClientCertificateData: credential.Cert, ClientKeyData: credential.Key})
}

// Users lists those of a control-plane node.
func Users(cluster config.Cluster) []User {
	return []User{
		// The first manifests are applied before any binding exists.
		{"admin.conf", cluster.APIServerURL(), pki.Client("kubernetes-admin", "system:masters")},
		{"controller-manager.conf", localAPIServer(), pki.Client("system:kube-controller-manager")},
		{"scheduler.conf", localAPIServer(), pki.Client("system:kube-scheduler")},
	}
}

func localAPIServer() string { return fmt.Sprintf("https://127.0.0.1:%d", config.APIServerPort) }

func (k *keyring) kubeconfigs(ca pki.Authority) {
	for _, u := range Users(k.cluster) {
		data, err := u.Kubeconfig(k.cluster, ca.Cert, k.issue(ca, k.readEmbedded(u.path()), u.Profile))
		k.problems = append(k.problems, err)
		k.add(u.path(), data, private)
	}

	pair := k.issue(ca, pki.Split(k.read(kubeletClient)), pki.Client(names.NodeUserPrefix+k.cluster.Node.Name, names.NodesGroup))
	k.add(kubeletClient, slices.Concat(pair.Cert, pair.Key), private)
	data, err := NodeKubeconfig(k.cluster, nodestate.ProxyAddress)
	k.problems = append(k.problems, err)
	k.add(kubeletKubeconfig, data, private)
}

// NodeKubeconfig only names the file of the node's certificate, which the kubelet rotates.
func NodeKubeconfig(cluster config.Cluster, server string) ([]byte, error) {
	return kubeconfig(cluster, names.NodeUserPrefix+cluster.Node.Name,
		&clientcmdapi.Cluster{Server: "https://" + server, CertificateAuthority: nodestate.CAFile},
		&clientcmdapi.AuthInfo{ClientCertificate: nodestate.KubeletClientCert, ClientKey: nodestate.KubeletClientCert})
}

func kubeconfig(cluster config.Cluster, userName string, server *clientcmdapi.Cluster, credential *clientcmdapi.AuthInfo) ([]byte, error) {
	name := userName + "@" + cluster.Name
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster.Name: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: credential},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: cluster.Name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// readEmbedded returns a kubeconfig's current credential, or an empty pair.
func (k *keyring) readEmbedded(path string) pki.Pair {
	kubeconfig, err := clientcmd.Load(k.read(path))
	if err != nil || clientcmdapi.MinifyConfig(kubeconfig) != nil {
		return pki.Pair{}
	}
	for _, credential := range kubeconfig.AuthInfos {
		return pki.Pair{Cert: credential.ClientCertificateData, Key: credential.ClientKeyData}
	}
	return pki.Pair{}
}
