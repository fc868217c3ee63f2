package controller

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// watchCache is a live copy of some of the API's objects. Unlike kube.Watch, it stores only the fields that the controller
// reads, and reconnects with client-go's slow backoff, since a list of a whole cluster's objects is costly.
type watchCache[T kube.Object] struct {
	store     cache.Store
	hasSynced cache.InformerSynced
}

type nodeCache = watchCache[*corev1.Node]

func (c watchCache[T]) list() (objects []T) {
	for _, item := range c.store.List() {
		objects = append(objects, item.(T))
	}
	return objects
}

// get returns the object with that key, which is "name" or "namespace/name", or nil.
func (c watchCache[T]) get(key string) T {
	item, _, _ := c.store.GetByKey(key)
	object, _ := item.(T)
	return object
}

// watchSpec says which objects to cache, what to keep of each, and which updates count as a change.
type watchSpec[T kube.Object] struct {
	source  cache.ListerWatcher
	example T
	trim    func(T) T
	same    func(old, current T) bool
}

// start fills a cache until ctx ends, and calls changed after each change.
func (w watchSpec[T]) start(ctx context.Context, running *sync.WaitGroup, changed func()) watchCache[T] {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: w.source,
		ObjectType:    w.example,
		Transform: func(item any) (any, error) {
			if object, ok := item.(T); ok {
				return w.trim(object), nil
			}
			return item, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			DeleteFunc: func(any) { changed() },
			UpdateFunc: func(old, current any) {
				if !w.same(old.(T), current.(T)) {
					changed()
				}
			},
		},
	})
	running.Go(func() { informer.RunWithContext(ctx) })
	return watchCache[T]{store, informer.HasSynced}
}

// identityOf returns only the metadata that identifies an object and its version.
func identityOf(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion}
}

// watchNodes caches all Nodes, and calls changed when one is added or removed, or its role, pod CIDRs or addresses change.
func (c *controller) watchNodes(ctx context.Context, running *sync.WaitGroup, changed func()) nodeCache {
	return watchSpec[*corev1.Node]{
		source:  cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		example: &corev1.Node{},
		trim: func(node *corev1.Node) *corev1.Node {
			meta := identityOf(node.ObjectMeta)
			meta.CreationTimestamp = node.CreationTimestamp
			meta.Labels, meta.Annotations = selectKeys(node.Labels, names.ControlPlaneLabel), selectKeys(node.Annotations, names.IdentityAnnotation)
			trimmed := &corev1.Node{ObjectMeta: meta, Spec: corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs}}
			trimmed.Status.Addresses = node.Status.Addresses
			trimmed.Status.NodeInfo.KubeletVersion = node.Status.NodeInfo.KubeletVersion
			return trimmed
		},
		same: func(old, current *corev1.Node) bool {
			return maps.Equal(old.Labels, current.Labels) &&
				slices.Equal(old.Spec.PodCIDRs, current.Spec.PodCIDRs) && slices.Equal(old.Status.Addresses, current.Status.Addresses)
		},
	}.start(ctx, running, changed)
}

// watchRequests caches the certificate requests for one signer.
func (c *controller) watchRequests(ctx context.Context, running *sync.WaitGroup, signer string, changed func()) watchCache[*csr] {
	return watchSpec[*csr]{
		source: cache.NewListWatchFromClient(c.client.CertificatesV1().RESTClient(), "certificatesigningrequests", "",
			fields.OneTermEqualSelector("spec.signerName", signer)),
		example: &csr{},
		trim: func(r *csr) *csr {
			r.ManagedFields = nil
			return r
		},
		same: func(old, current *csr) bool { return old.ResourceVersion == current.ResourceVersion },
	}.start(ctx, running, changed)
}

func (c *controller) watchConfigMap(ctx context.Context, running *sync.WaitGroup, name string, changed func(),
) watchCache[*corev1.ConfigMap] {
	return watchSpec[*corev1.ConfigMap]{
		source:  cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "configmaps", names.Namespace, kube.ByName(name)),
		example: &corev1.ConfigMap{},
		trim:    func(m *corev1.ConfigMap) *corev1.ConfigMap { return m },
		same:    func(old, current *corev1.ConfigMap) bool { return maps.Equal(old.Data, current.Data) },
	}.start(ctx, running, changed)
}

// watchPods calls changed whenever a pod or a checkpoint's mirror pod of a control-plane component changes.
func (c *controller) watchPods(ctx context.Context, running *sync.WaitGroup, component string, changed func()) {
	for _, label := range []string{names.AppLabel, names.CheckpointOfLabel} {
		watchSpec[*corev1.Pod]{
			source: cache.NewFilteredListWatchFromClient(c.client.CoreV1().RESTClient(), "pods", names.Namespace,
				func(options *metav1.ListOptions) { options.LabelSelector = label + "=" + component }),
			example: &corev1.Pod{},
			trim:    func(pod *corev1.Pod) *corev1.Pod { return &corev1.Pod{ObjectMeta: identityOf(pod.ObjectMeta)} },
			same:    func(old, current *corev1.Pod) bool { return old.ResourceVersion == current.ResourceVersion },
		}.start(ctx, running, changed)
	}
}
