package assetdir

import (
	"fmt"
	"slices"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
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
	return kube.Kubeconfig(cluster.Name, u.Profile.Name,
		&clientcmdapi.Cluster{Server: u.Server, CertificateAuthorityData: ca},
		&clientcmdapi.AuthInfo{ClientCertificateData: credential.Cert, ClientKeyData: credential.Key})
}

// Users lists those of a control-plane node.
func Users(cluster config.Cluster) []User {
	local := fmt.Sprintf("https://127.0.0.1:%d", config.APIServerPort)
	return []User{
		// The first manifests are applied before any binding exists.
		{"admin.conf", cluster.APIServerURL(), pki.Client("kubernetes-admin", "system:masters")},
		{"controller-manager.conf", local, pki.Client("system:kube-controller-manager")},
		{"scheduler.conf", local, pki.Client("system:kube-scheduler")},
	}
}

func (k *keyring) kubeconfigs(ca pki.Authority) {
	for _, u := range Users(k.cluster) {
		_, old, _ := kube.ParseKubeconfig(k.read(u.path())) // a damaged file gets a new credential
		data, err := u.Kubeconfig(k.cluster, ca.Cert, k.issue(ca, old, u.Profile))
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
	return kube.Kubeconfig(cluster.Name, names.NodeUserPrefix+cluster.Node.Name,
		&clientcmdapi.Cluster{Server: "https://" + server, CertificateAuthority: nodestate.CAFile},
		&clientcmdapi.AuthInfo{ClientCertificate: nodestate.KubeletClientCert, ClientKey: nodestate.KubeletClientCert})
}
