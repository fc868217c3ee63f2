package kube

import (
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// Kubeconfig returns a kubeconfig file with one cluster, one user and one context.
func Kubeconfig(clusterName, userName string, server *clientcmdapi.Cluster, credential *clientcmdapi.AuthInfo) ([]byte, error) {
	name := userName + "@" + clusterName
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{clusterName: server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: credential},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: clusterName, AuthInfo: name}},
		CurrentContext: name,
	})
}

// ParseKubeconfig returns the cluster and the embedded credential of a kubeconfig's current context. What it lacks is empty.
// ok is false if the file does not parse. The parser's error is dropped, since it might quote a key.
func ParseKubeconfig(data []byte) (server clientcmdapi.Cluster, credential pki.Pair, ok bool) {
	kubeconfig, err := clientcmd.Load(data)
	if err != nil {
		return server, credential, false
	}
	current := ptr.Deref(kubeconfig.Contexts[kubeconfig.CurrentContext], clientcmdapi.Context{})
	user := ptr.Deref(kubeconfig.AuthInfos[current.AuthInfo], clientcmdapi.AuthInfo{})
	return ptr.Deref(kubeconfig.Clusters[current.Cluster], server), pki.Pair{Cert: user.ClientCertificateData, Key: user.ClientKeyData}, true
}
