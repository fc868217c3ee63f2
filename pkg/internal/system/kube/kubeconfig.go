package kube

import (
	"cmp"
	"context"
	"crypto/x509"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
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

// ErrBadClusterInfo says that no host can join until someone repairs the ConfigMap.
var ErrBadClusterInfo = hint.Errorf("ConfigMap kube-public/cluster-info holds no readable kubeconfig, so no host can join").
	Fix("under its key kubeconfig, put one that has only the cluster's server and certificate-authority-data")

// ClusterInfoCAs returns the authorities that the ConfigMap cluster-info names. A damaged one has none.
func ClusterInfoCAs(info *corev1.ConfigMap) (authorities []*x509.Certificate) {
	for _, cluster := range parseClusterInfo(info).Clusters {
		authorities = append(authorities, pki.Certificates(cluster.CertificateAuthorityData)...)
	}
	return authorities
}

// parseClusterInfo returns the kubeconfig in the ConfigMap cluster-info, or an empty one if it is damaged.
func parseClusterInfo(info *corev1.ConfigMap) *clientcmdapi.Config {
	kubeconfig, _ := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey]))
	return cmp.Or(kubeconfig, clientcmdapi.NewConfig())
}

// EditClusterInfo applies edit to the cluster in the ConfigMap cluster-info, from which joining hosts read the server and CAs.
func EditClusterInfo(ctx context.Context, client kubernetes.Interface, edit func(*clientcmdapi.Cluster)) error {
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespacePublic)
	info, err := configMaps.Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	kubeconfig := parseClusterInfo(info)
	if len(kubeconfig.Clusters) == 0 {
		return ErrBadClusterInfo
	}
	for _, cluster := range kubeconfig.Clusters {
		edit(cluster)
	}
	text, err := clientcmd.Write(*kubeconfig)
	if err != nil {
		return err
	}
	info.Data[bootstrapapi.KubeConfigKey] = string(text)
	_, err = configMaps.Update(ctx, info, metav1.UpdateOptions{})
	return err
}
