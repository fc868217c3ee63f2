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

// User describes a kubeconfig that embeds its client certificate and key.
type User struct {
	File, Server string
	Profile      pki.Profile
}

func (u User) path() string { return AuthDir + "/" + u.File }

// Kubeconfig returns the content of the user's kubeconfig.
func (u User) Kubeconfig(cluster config.Cluster, ca []byte, credential pki.Pair) ([]byte, error) {
	return kube.Kubeconfig(cluster.Name, u.Profile.Name,
		&clientcmdapi.Cluster{Server: u.Server, CertificateAuthorityData: ca},
		&clientcmdapi.AuthInfo{ClientCertificateData: credential.Cert, ClientKeyData: credential.Key})
}

// Users lists the kubeconfigs of a control-plane node that embed their credentials.
func Users(cluster config.Cluster) []User {
	local := fmt.Sprintf("https://127.0.0.1:%d", config.APIServerPort)
	const masters = "system:masters"
	admins := []User{{"admin.conf", cluster.ClientURL(), pki.Client("kubernetes-admin", masters)}}
	if cluster.Profile != "" {
		// No role binding can take a right from system:masters, so the file that people copy is not in it. bootlet itself uses the
		// other, since it applies the first bindings and repairs lost ones.
		admins[0].Profile.Groups = []string{names.AdminsGroup}
		admins = slices.Insert(admins, 0, User{"super-admin.conf", local, pki.Client("kubernetes-super-admin", masters)})
	}
	return append(admins,
		User{"controller-manager.conf", local, pki.Client("system:kube-controller-manager")},
		User{"scheduler.conf", local, pki.Client("system:kube-scheduler")})
}

// addKubeconfigs adds the files of auth/: the control plane's kubeconfigs, and the kubelet's with its client certificate.
func (k *credentials) addKubeconfigs(ca pki.Authority) {
	for _, u := range Users(k.cluster) {
		_, old, _ := kube.ParseKubeconfig(k.read(u.path())) // a damaged file gets a new credential
		data, err := u.Kubeconfig(k.cluster, ca.Cert, k.ensureCertificate(ca, old, u.Profile))
		k.problems = append(k.problems, err)
		k.addFile(u.path(), data, private)
	}

	pair := k.ensureCertificate(ca, pki.Split(k.read(kubeletClient)), pki.Client(names.NodeUserPrefix+k.cluster.Node.Name, names.NodesGroup))
	k.addFile(kubeletClient, slices.Concat(pair.Cert, pair.Key), private)
	data, err := NodeKubeconfig(k.cluster, nodestate.ProxyAddress)
	k.problems = append(k.problems, err)
	k.addFile(kubeletKubeconfig, data, private)
}

// NodeKubeconfig returns the kubelet's kubeconfig. It refers to the node's certificate by path, since the kubelet rotates that file.
func NodeKubeconfig(cluster config.Cluster, server string) ([]byte, error) {
	return kube.Kubeconfig(cluster.Name, names.NodeUserPrefix+cluster.Node.Name,
		&clientcmdapi.Cluster{Server: "https://" + server, CertificateAuthority: nodestate.CAFile},
		&clientcmdapi.AuthInfo{ClientCertificate: nodestate.KubeletClientCert, ClientKey: nodestate.KubeletClientCert})
}
