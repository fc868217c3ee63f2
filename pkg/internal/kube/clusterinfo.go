package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/names"
)

// EditClusterInfo changes what hosts that join are told of the cluster. One that cannot be read is left for them to report.
func EditClusterInfo(ctx context.Context, client kubernetes.Interface, edit func(*clientcmdapi.Cluster)) error {
	configMaps := client.CoreV1().ConfigMaps(metav1.NamespacePublic)
	info, err := configMaps.Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey]))
	if err != nil || len(kubeconfig.Clusters) == 0 {
		return nil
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
