package operator

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/kube"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/operation"
	"github.com/bootlet/bootlet/pkg/internal/rollout"
)

// refusal is a fact that cannot be had, however often the API is asked.
type refusal struct{ error }

func (o *Operator) facts(ctx context.Context) (facts operation.Facts, err error) {
	facts.Adopted = o.Adopted
	nodes, err := o.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return facts, err
	}
	for _, n := range nodes.Items {
		// A Node that is only pre-registered has no host yet.
		if info := n.Status.NodeInfo; info.KubeletVersion != "" && (!o.Adopted || n.Labels[names.AdoptedLabel] == "true") {
			facts.Nodes = append(facts.Nodes, operation.Node{
				Name: n.Name, Arch: info.Architecture, Kubelet: strings.TrimPrefix(info.KubeletVersion, "v"), ControlPlane: names.IsControlPlane(n.Labels),
			})
		}
	}
	if o.Adopted {
		return facts, nil
	}
	sets, err := o.Client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return facts, err
	}
	for i := range sets.Items {
		facts.DaemonSets = append(facts.DaemonSets, &sets.Items[i])
	}
	pods, err := o.Client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: names.AppLabel + "=" + names.APIServer})
	if err != nil {
		return facts, err
	}
	objects := rollout.Objects{}
	for i := range pods.Items {
		if kube.PodReady(&pods.Items[i]) {
			objects.Pods = append(objects.Pods, &pods.Items[i])
		}
	}
	for i := range nodes.Items {
		objects.Nodes = append(objects.Nodes, &nodes.Items[i])
	}
	if objects.ServerVersion, err = kube.ServerVersion(ctx, o.Client); err != nil {
		return facts, err
	}
	facts.APIServers = rollout.Observe(objects).Bounds.APIServers
	_, facts.Settings, err = o.settings(ctx)
	return facts, err
}

func (o *Operator) settings(ctx context.Context) (*corev1.Secret, operation.Settings, error) {
	secret, err := o.Client.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: names.Namespace, Name: names.SettingsSecret}}
	} else if err != nil {
		return nil, operation.Settings{}, err
	}
	settings, err := operation.SettingsOf(secret)
	if err != nil {
		return nil, settings, refusal{err}
	}
	return secret, settings, nil
}
