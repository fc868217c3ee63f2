package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// ErrBadClusterInfo says that no host can join, until a person has mended the ConfigMap.
var ErrBadClusterInfo = errors.New("ConfigMap kube-public/cluster-info holds no readable kubeconfig, so no host can join\n" +
	"under its key kubeconfig, put one that has only the cluster's server and certificate-authority-data")

// EditClusterInfo changes what hosts that join are told of the cluster.
func EditClusterInfo(ctx context.Context, client kubernetes.Interface, edit func(*clientcmdapi.Cluster)) error {
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespacePublic)
	info, err := configMaps.Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey]))
	if err != nil || len(kubeconfig.Clusters) == 0 {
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
