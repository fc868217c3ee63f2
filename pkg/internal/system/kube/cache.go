package kube

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// Object is a typed API object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Query selects the objects of one resource.
type Query struct {
	Client              cache.Getter
	Resource, Namespace string
	Fields              fields.Selector
}

// ByName selects one object by its name. Some credentials may watch only that object.
func ByName(name string) fields.Selector { return fields.OneTermEqualSelector("metadata.name", name) }

// Cache holds the last known state of the objects of a Query. It is empty until the first list arrives. Its zero value stays empty.
type Cache[T Object] struct{ store *notifyingStore }

// Watch returns a cache of the objects of query, and keeps it current until ctx ends. It calls changed after each change.
func Watch[T Object](ctx context.Context, query Query, example T, changed func()) Cache[T] {
	store := &notifyingStore{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), changed: changed}
	source := cache.NewListWatchFromClient(query.Client, query.Resource, query.Namespace, query.Fields)
	reflector := cache.NewReflectorWithOptions(source, example, store, cache.ReflectorOptions{
		Name: query.Resource,
		// The default grows to a minute, which a node would have to wait after every power cut.
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second},
	})
	go reflector.RunWithContext(ctx)
	return Cache[T]{store}
}

// HasSynced reports whether the first list has arrived.
func (m Cache[T]) HasSynced() bool { return m.store != nil && m.store.known.Load() }

// List returns the objects, which the caller must not change.
func (m Cache[T]) List() []T {
	if m.store == nil {
		return nil
	}
	var objects []T
	for _, item := range m.store.List() {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// One returns the object of a ByName query, if it is known.
func (m Cache[T]) One() (object T, known bool) {
	if objects := m.List(); len(objects) > 0 {
		return objects[0], true
	}
	return object, false
}

// notifyingStore is a store that calls changed after each write.
type notifyingStore struct {
	cache.Store
	changed func()
	known   atomic.Bool
}

func (s *notifyingStore) Add(object any) error    { defer s.changed(); return s.Store.Add(object) }
func (s *notifyingStore) Update(object any) error { defer s.changed(); return s.Store.Update(object) }
func (s *notifyingStore) Delete(object any) error { defer s.changed(); return s.Store.Delete(object) }

func (s *notifyingStore) Replace(objects []any, version string) error {
	defer s.changed()
	defer s.known.Store(true)
	return s.Store.Replace(objects, version)
}
