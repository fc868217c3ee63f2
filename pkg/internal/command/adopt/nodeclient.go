package adopt

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// nodeClient reaches this node's API objects with the kubelet's own credential.
type nodeClient struct {
	name   string
	client kubernetes.Interface
}

// connectNode builds a nodeClient from kubelet.conf.
// It takes the node's name from the certificate, which no flag or host name can contradict.
func connectNode(node nodestate.Node) (nodeClient, error) {
	config, err := kube.Config(node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return nodeClient{}, hint.Wrap(err).Fix("run 'kubeadm init' or 'kubeadm join' on this host first")
	}
	loaded := rest.CopyConfig(config)
	var certificates []*x509.Certificate
	if err = rest.LoadTLSFiles(loaded); err == nil {
		certificates, err = certutil.ParseCertsPEM(loaded.CertData)
	}
	if err != nil {
		return nodeClient{}, hint.Errorf("%s has no client certificate from which to tell the node's name: %w", nodestate.KubeletKubeconfig, err).
			Fix("give the kubelet one, as kubeadm does")
	}
	name, isNode := strings.CutPrefix(certificates[0].Subject.CommonName, names.NodeUserPrefix)
	if !isNode {
		return nodeClient{}, hint.Errorf("%s is the credential of %q, which is no node", nodestate.KubeletKubeconfig, name).
			Fix("give the kubelet one of its own, as kubeadm does")
	}
	client, err := newClient(config)
	return nodeClient{name: name, client: client}, err
}

func newClient(config *rest.Config) (kubernetes.Interface, error) {
	config.Timeout = apiTimeout
	if config.Proxy == nil {
		config.Proxy = kube.NoProxy
	}
	return kubernetes.NewForConfig(config)
}

func (m nodeClient) patch(ctx context.Context, patch string, subresources ...string) error {
	nodes := m.client.CoreV1().Nodes()
	_, err := nodes.Patch(ctx, m.name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	return err
}

// addLabel gives the Node the label that the kubelet DaemonSet selects.
func (m nodeClient) addLabel(ctx context.Context) error {
	if err := kube.LabelNode(ctx, m.client, m.name, map[string]string{names.AdoptedLabel: "true"}); err != nil {
		return hint.Errorf("label Node %s: %w", m.name, err).Fix("run the same command again")
	}
	return nil
}

// removeMetadata removes bootlet's label, annotations and conditions from the Node. The DaemonSet controller then deletes the pod.
func (m nodeClient) removeMetadata(ctx context.Context) error {
	err := m.patch(ctx, fmt.Sprintf(`{"metadata":{"labels":{%q:null},"annotations":{%q:null,%q:null,%q:null,%q:null}}}`,
		names.AdoptedLabel, names.StatusAnnotation, names.RolloutAnnotation, names.BaseConfigAnnotation, names.StepAnnotation))
	if err == nil {
		err = m.patch(ctx, fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"$patch":"delete"},{"type":%q,"$patch":"delete"}]}}`,
			names.SelfHostedKubeletCondition, names.KubeletConfigCondition), "status")
	}
	return kube.IgnoreNotFound(err)
}

// kubeletPods lists the kubelet DaemonSet's pods on this node.
func (m nodeClient) kubeletPods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := m.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: "spec.nodeName=" + m.name, LabelSelector: names.AppLabel + "=" + names.Kubelet,
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return owner == nil || owner.Kind != "DaemonSet" || owner.Name != names.Kubelet
	}), nil
}

// deleteKubeletPods deletes this node's kubelet pods, so that their replacements read the node's current settings.
func (m nodeClient) deleteKubeletPods(ctx context.Context) error {
	pods, err := m.kubeletPods(ctx)
	for _, pod := range pods {
		err = errors.Join(err, kube.IgnoreNotFound(m.client.CoreV1().Pods(names.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})))
	}
	if err != nil {
		return fmt.Errorf("replace the kubelet pod: %w", err)
	}
	return nil
}
