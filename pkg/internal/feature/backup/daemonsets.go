package backup

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

const apiTimeout = 5 * time.Second

// addDaemonSets adds the DaemonSets of the control plane and the kubelets to c, and warns of missing ones.
// It reads etcd first, so that a backup needs no API. It falls back to the API, which can also read objects that are encrypted at rest.
func (s source) addDaemonSets(ctx context.Context, c *Contents) {
	sets, etcdErr := s.daemonSetsFromEtcd(ctx)
	if etcdErr != nil {
		var apiErr error
		if sets, apiErr = s.daemonSetsFromAPI(ctx); apiErr != nil {
			c.warn("the DaemonSets are only in the snapshot: neither etcd (%v) nor the API (%v) gave them", etcdErr, apiErr)
			return
		}
	}
	for _, set := range sets {
		if isBackedUp(set.Name) {
			set.TypeMeta = metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "DaemonSet"}
			set.ManagedFields, set.Status = nil, appsv1.DaemonSetStatus{}
			c.DaemonSets = append(c.DaemonSets, set)
		}
	}
	slices.SortFunc(c.DaemonSets, byName)
	for _, name := range append(names.ControlPlane(), names.Kubelet) {
		if !slices.ContainsFunc(sets, func(set appsv1.DaemonSet) bool { return set.Name == name }) {
			c.warn("the cluster had no DaemonSet %s", name)
		}
	}
}

// isEtcdEmpty reports whether etcd seems to have lost its data: it answers, but neither it nor the API has a DaemonSet.
func (s source) isEtcdEmpty(ctx context.Context, c Contents) bool {
	if len(c.DaemonSets) > 0 {
		return false
	}
	values, err := s.etcd.Values(ctx, s.daemonSetPrefix())
	return err == nil && len(values) == 0
}

func (s source) daemonSetPrefix() string {
	return path.Join(s.cluster.EtcdPrefix(), "daemonsets", names.Namespace) + "/"
}

func (s source) daemonSetsFromEtcd(ctx context.Context) ([]appsv1.DaemonSet, error) {
	prefix := s.daemonSetPrefix()
	values, err := s.etcd.Values(ctx, prefix)
	if err != nil {
		return nil, err
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("it has nothing under %s", prefix)
	}
	var sets []appsv1.DaemonSet
	for key, value := range values {
		if !isBackedUp(path.Base(key)) {
			continue
		}
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil)
		set, ok := object.(*appsv1.DaemonSet)
		if err != nil || !ok {
			return nil, fmt.Errorf("%s is encrypted or damaged", key)
		}
		sets = append(sets, *set)
	}
	return sets, nil
}

func (s source) daemonSetsFromAPI(ctx context.Context) ([]appsv1.DaemonSet, error) {
	client, err := s.api()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	list, err := client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}
