package kube

import (
	"context"
	"encoding/json"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Publish sets one key of a ConfigMap in bootlet's namespace to value's JSON, unless it already holds that.
func Publish[T any](ctx context.Context, client kubernetes.Interface, name, key string, value T) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	configMaps := client.CoreV1().ConfigMaps(names.Namespace)
	current, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	if err != nil || current.Data[key] == string(text) {
		return err
	}
	return PatchConfigMap(ctx, client, names.Namespace, name, map[string]*string{key: new(string(text))})
}

// PatchConfigMap sets keys of a ConfigMap, and removes those that are nil. As a merge patch, it loses no concurrent write.
func PatchConfigMap(ctx context.Context, client kubernetes.Interface, namespace, name string, changes map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"data": changes})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().ConfigMaps(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// PatchOrCreateConfigMap is PatchConfigMap for a ConfigMap that may not exist yet.
func PatchOrCreateConfigMap(ctx context.Context, client kubernetes.Interface, namespace, name string, changes map[string]*string) error {
	if err := PatchConfigMap(ctx, client, namespace, name, changes); !apierrors.IsNotFound(err) {
		return err
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{}}
	for key, value := range changes {
		if value != nil {
			configMap.Data[key] = *value
		}
	}
	_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, configMap, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return PatchConfigMap(ctx, client, namespace, name, changes)
	}
	return err
}

// ServersOf lists the address that each control-plane node's API server advertises.
func ServersOf(nodes []*corev1.Node) []string {
	var addresses []string
	for _, node := range nodes {
		if address, err := netip.ParseAddr(kubeobject.InternalIP(node)); err == nil && names.IsControlPlane(node.Labels) {
			addresses = append(addresses, address.WithZone("").String())
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// PublishServers writes the API servers' addresses to the ConfigMap that nodes read, as the controller otherwise does.
// It adds the address own, whose Node may not be registered yet.
func PublishServers(ctx context.Context, client kubernetes.Interface, own string) error {
	nodes, err := listNodes(ctx, client, metav1.ListOptions{LabelSelector: names.ControlPlaneLabel})
	if err != nil {
		return err
	}
	addresses := append(ServersOf(nodes), own)
	slices.Sort(addresses)
	return Publish(ctx, client, names.ServersConfigMap, nodestate.ServersKey, slices.Compact(addresses))
}

// SharedSettings reads the cluster's settings that every node shares.
func SharedSettings(ctx context.Context, client kubernetes.Interface) (shared config.Cluster, err error) {
	stored, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.JoinConfigMap, metav1.GetOptions{})
	if err != nil {
		return shared, err
	}
	if err := json.Unmarshal([]byte(stored.Data[config.SharedKey]), &shared); err != nil {
		return shared, wait.Permanent(hint.Errorf("ConfigMap %s/%s: %s: %w", names.Namespace, names.JoinConfigMap, config.SharedKey, err).
			Fix("apply manifests/joining.yaml again"))
	}
	return shared, nil
}
