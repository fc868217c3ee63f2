package agent

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// routesSource lists and watches the routes ConfigMap. Its watch receives only the metadata, and works the data out from that.
// Otherwise each node that came or went would make every other node download all routes.
type routesSource struct {
	configMaps typedcorev1.ConfigMapInterface
	metadata   metadata.ResourceInterface

	mu sync.Mutex
	// last is the newest version that was listed or watched.
	last *corev1.ConfigMap
}

func (s *routesSource) listWatch() *cache.ListWatch {
	return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

func (s *routesSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.FieldSelector = kube.ByName(names.RoutesConfigMap)
	list, err := s.configMaps.List(ctx, options)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last = nil; err == nil && len(list.Items) > 0 {
		s.last = &list.Items[0]
	}
	return list, err
}

func (s *routesSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.FieldSelector = kube.ByName(names.RoutesConfigMap)
	events, err := s.metadata.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) { return s.withData(ctx, event), true }), nil
}

// withData turns an event about the metadata into one about the whole ConfigMap. If that has to be read and cannot, it ends the watch.
func (s *routesSource) withData(ctx context.Context, event watch.Event) watch.Event {
	partial, isObject := event.Object.(*metav1.PartialObjectMetadata)
	if !isObject {
		return event
	}
	if event.Type != watch.Added && event.Type != watch.Modified {
		return watch.Event{Type: event.Type, Object: &corev1.ConfigMap{ObjectMeta: partial.ObjectMeta}}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next, follows := podnet.NextRoutes(s.last, partial.ObjectMeta)
	// Only a Modified event is sure to come directly after the last one.
	if !follows || event.Type == watch.Added {
		var err error
		next, err = kube.WithRequestTimeout(ctx, func(ctx context.Context) (*corev1.ConfigMap, error) {
			return s.configMaps.Get(ctx, names.RoutesConfigMap, metav1.GetOptions{})
		})
		if err != nil {
			return watch.Event{Type: watch.Error, Object: &apierrors.NewServiceUnavailable(err.Error()).ErrStatus}
		}
	}
	s.last = next
	return watch.Event{Type: event.Type, Object: next}
}
