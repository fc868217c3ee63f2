package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// identityOf returns only the metadata that identifies an object.
func identityOf(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID}
}

// watchNodes caches all Nodes with the fields from which routes, API servers, certificates and CoreDNS's spread are decided.
func (c *controller) watchNodes(ctx context.Context, changed func()) kube.Cache[*corev1.Node] {
	return kube.WatchTrimmed(ctx, c.coreQuery("nodes", ""), &corev1.Node{}, func(node *corev1.Node) *corev1.Node {
		meta := identityOf(node.ObjectMeta)
		meta.CreationTimestamp = node.CreationTimestamp
		meta.Labels, meta.Annotations = selectKeys(node.Labels, names.ControlPlaneLabel), selectKeys(node.Annotations, names.IdentityAnnotation)
		trimmed := &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs, Taints: node.Spec.Taints}}
		ready, _ := kubeobject.NodeReady(node)
		trimmed.Status.Addresses = node.Status.Addresses
		trimmed.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		trimmed.Status.NodeInfo.KubeletVersion = node.Status.NodeInfo.KubeletVersion
		return trimmed
	}, changed)
}

// watchRequests caches the certificate requests for one signer.
func (c *controller) watchRequests(ctx context.Context, signer string, changed func()) kube.Cache[*csr] {
	query := kube.Query{
		Client: c.client.CertificatesV1().RESTClient(), Resource: "certificatesigningrequests", Fields: "spec.signerName=" + signer,
	}
	return kube.WatchTrimmed(ctx, query, &csr{}, func(request *csr) *csr {
		request.ManagedFields = nil
		return request
	}, changed)
}

func (c *controller) watchConfigMap(ctx context.Context, name string, changed func()) kube.Cache[*corev1.ConfigMap] {
	query := c.coreQuery("configmaps", names.Namespace)
	query.Fields = kube.ByName(name)
	return kube.Watch(ctx, query, &corev1.ConfigMap{}, changed)
}

// watchPods calls changed whenever a pod or a checkpoint's mirror pod of a control-plane component changes.
func (c *controller) watchPods(ctx context.Context, component string, changed func()) {
	for _, label := range []string{names.AppLabel, names.CheckpointOfLabel} {
		query := c.coreQuery("pods", names.Namespace)
		query.Labels = label + "=" + component
		kube.Watch(ctx, query, &corev1.Pod{}, changed)
	}
}

// coreQuery selects all objects of a resource of the core group.
func (c *controller) coreQuery(resource, namespace string) kube.Query {
	return kube.Query{Client: c.client.CoreV1().RESTClient(), Resource: resource, Namespace: namespace}
}
