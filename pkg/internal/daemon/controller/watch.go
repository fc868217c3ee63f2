package controller

import (
	"context"
	"maps"
	"slices"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// mirror is a live copy of some of the API's objects.
type mirror struct {
	store    cache.Store
	informer cache.Controller
}

func (m mirror) synced(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), m.informer.HasSynced)
}

func contents[T runtime.Object](m mirror) []T {
	var objects []T
	for _, item := range m.store.List() {
		objects = append(objects, item.(T))
	}
	return objects
}

// find returns nil for a key that the mirror lacks.
func find[T runtime.Object](m mirror, key string) T {
	item, _, _ := m.store.GetByKey(key)
	object, _ := item.(T)
	return object
}

// watched says which objects to mirror, what to keep of each, and which updates count as a change.
type watched[T runtime.Object] struct {
	source  cache.ListerWatcher
	example T
	trim    func(T) T
	same    func(old, current T) bool
}

func (w watched[T]) start(ctx context.Context, running *sync.WaitGroup, changed func()) mirror {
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
	return mirror{store, informer}
}

func identityOf(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion}
}

func (c *controller) watchNodes(ctx context.Context, running *sync.WaitGroup, changed func()) mirror {
	return watched[*corev1.Node]{
		source:  cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		example: &corev1.Node{},
		trim: func(node *corev1.Node) *corev1.Node {
			meta := identityOf(node.ObjectMeta)
			meta.CreationTimestamp = node.CreationTimestamp
			if names.IsControlPlane(node.Labels) {
				meta.Labels = map[string]string{names.ControlPlaneLabel: ""}
			}
			if identity, joined := node.Annotations[names.IdentityAnnotation]; joined {
				meta.Annotations = map[string]string{names.IdentityAnnotation: identity}
			}
			return &corev1.Node{
				ObjectMeta: meta,
				Spec:       corev1.NodeSpec{PodCIDRs: node.Spec.PodCIDRs},
				Status:     corev1.NodeStatus{Addresses: node.Status.Addresses, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: node.Status.NodeInfo.KubeletVersion}},
			}
		},
		same: func(old, current *corev1.Node) bool {
			return maps.Equal(old.Labels, current.Labels) &&
				slices.Equal(old.Spec.PodCIDRs, current.Spec.PodCIDRs) && slices.Equal(old.Status.Addresses, current.Status.Addresses)
		},
	}.start(ctx, running, changed)
}

func (c *controller) watchRequests(ctx context.Context, running *sync.WaitGroup, signer string, changed func()) mirror {
	type request = certificatesv1.CertificateSigningRequest
	return watched[*request]{
		source: cache.NewListWatchFromClient(c.client.CertificatesV1().RESTClient(), "certificatesigningrequests", "",
			fields.OneTermEqualSelector("spec.signerName", signer)),
		example: &request{},
		trim: func(r *request) *request {
			r.ManagedFields = nil
			return r
		},
		same: func(old, current *request) bool { return old.ResourceVersion == current.ResourceVersion },
	}.start(ctx, running, changed)
}

func (c *controller) watchConfigMap(ctx context.Context, running *sync.WaitGroup, name string, changed func()) mirror {
	return watched[*corev1.ConfigMap]{
		source:  cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "configmaps", names.Namespace, kube.Named(name)),
		example: &corev1.ConfigMap{},
		trim:    func(m *corev1.ConfigMap) *corev1.ConfigMap { return m },
		same:    func(old, current *corev1.ConfigMap) bool { return maps.Equal(old.Data, current.Data) },
	}.start(ctx, running, changed)
}

// watchPods reports each change to a component's pods and checkpoints.
func (c *controller) watchPods(ctx context.Context, running *sync.WaitGroup, component string, changed func()) {
	for _, label := range []string{names.AppLabel, names.CheckpointOfLabel} {
		watched[*corev1.Pod]{
			source: cache.NewFilteredListWatchFromClient(c.client.CoreV1().RESTClient(), "pods", names.Namespace,
				func(options *metav1.ListOptions) { options.LabelSelector = label + "=" + component }),
			example: &corev1.Pod{},
			trim:    func(pod *corev1.Pod) *corev1.Pod { return &corev1.Pod{ObjectMeta: identityOf(pod.ObjectMeta)} },
			same:    func(old, current *corev1.Pod) bool { return old.ResourceVersion == current.ResourceVersion },
		}.start(ctx, running, changed)
	}
}
