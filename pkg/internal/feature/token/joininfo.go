package token

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// JoinInfo has the servers at which a new host reaches a cluster, and the CA with which it verifies them.
type JoinInfo struct {
	ClusterName string
	// Servers are host:port, those of Ready nodes first. There is at least one.
	Servers []string
	// Bundle is in PEM, and CA is its first certificate.
	Bundle []byte
	CA     *x509.Certificate
}

// SharedSettings reads the configuration that all nodes share. It fails on a cluster that bootlet did not make.
func SharedSettings(ctx context.Context, client kubernetes.Interface) (config.Cluster, error) {
	var cluster config.Cluster
	const where = "ConfigMap " + names.Namespace + "/" + names.JoinConfigMap
	shared, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.JoinConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return cluster, hint.Errorf("bootlet did not make this cluster: it has no %s", where).
			Fix("add nodes with the tool that did, such as 'kubeadm token create --print-join-command'")
	} else if err != nil {
		return cluster, fmt.Errorf("cannot read the cluster's settings: %w", err)
	}
	if err := json.Unmarshal([]byte(shared.Data[config.SharedKey]), &cluster); err != nil {
		return cluster, hint.Errorf("%s of %s is damaged: %w", config.SharedKey, where, err).Fix(restoreJoinManifest)
	}
	return cluster, nil
}

const restoreJoinManifest = "restore it from manifests/joining.yaml in the first node's asset directory, " +
	"with the present CA if that was rotated"

// ReadJoinInfo reads the cluster's name, servers and CAs from the API. It needs an administrator's rights.
func ReadJoinInfo(ctx context.Context, client kubernetes.Interface) (JoinInfo, error) {
	cluster, err := SharedSettings(ctx, client)
	if err != nil {
		return JoinInfo{}, err
	}
	join := JoinInfo{ClusterName: cmp.Or(cluster.Name, "kubernetes"), Servers: []string{cluster.Endpoint}}
	info, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	if err != nil {
		return JoinInfo{}, fmt.Errorf("cannot read the cluster's CA: %w", err)
	}
	authorities := kube.ClusterInfoCAs(info)
	if len(authorities) == 0 {
		return JoinInfo{}, hint.Errorf("ConfigMap %s/%s holds no CA", metav1.NamespacePublic, info.Name).Fix(restoreJoinManifest)
	}
	join.Bundle, join.CA = pki.Bundle(authorities...), authorities[0]
	if cluster.Endpoint != "" {
		return join, nil
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: names.ControlPlaneLabel})
	if err != nil {
		return JoinInfo{}, fmt.Errorf("cannot list the control-plane nodes: %w", err)
	}
	if join.Servers = serversOf(nodes.Items); len(join.Servers) == 0 {
		return JoinInfo{}, hint.Errorf("no control-plane node has an internal address").Fix("see 'bootlet status'")
	}
	return join, nil
}

// serversOf returns the API server address of each node, those of Ready nodes first.
func serversOf(nodes []corev1.Node) []string {
	var ready, others []string
	for _, node := range nodes {
		address := kubeobject.InternalIP(&node)
		if address == "" {
			continue
		}
		server := config.APIServerAt(address)
		if kubeobject.IsNodeReady(&node) {
			ready = append(ready, server)
		} else {
			others = append(others, server)
		}
	}
	return append(ready, others...)
}
