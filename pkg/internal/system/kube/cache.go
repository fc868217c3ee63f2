package kube

import (
	"context"
	"reflect"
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

// Query selects the objects of one resource. Fields and Labels are selectors, and may be empty.
type Query struct {
	Client              cache.Getter
	Resource, Namespace string
	Fields, Labels      string
}

func (q Query) source() cache.ListerWatcher {
	return cache.NewFilteredListWatchFromClient(q.Client, q.Resource, q.Namespace, func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = q.Fields, q.Labels
	})
}

// ByName returns the field selector of one object. Some credentials may watch only that object.
func ByName(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }

// Cache holds the last known state of the objects of a Query. It is empty until the first list arrives. Its zero value stays empty.
type Cache[T Object] struct {
	Store  cache.Store
	synced *atomic.Bool
}

// Watch returns a cache of the few objects of query, and keeps it current until ctx ends. It calls changed after each change.
func Watch[T Object](ctx context.Context, query Query, example T, changed func()) Cache[T] {
	return WatchSource(ctx, query.Resource, query.source(), example, changed)
}

// WatchSource is Watch for the objects of any source. name appears in the log.
func WatchSource[T Object](ctx context.Context, name string, source cache.ListerWatcher, example T, changed func()) Cache[T] {
	// The default grows to a minute, which a node would have to wait after every power cut.
	backoff := &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Jitter: 0.5, Steps: 10, Cap: 2 * time.Second}
	return watch(ctx, source, example, nil, cache.ReflectorOptions{Name: name, Backoff: backoff}, changed)
}

// WatchTrimmed is Watch for a whole cluster's objects. It stores what trim returns for each, and calls changed only if that changes.
// It reconnects with client-go's slow backoff, since such a list is costly.
func WatchTrimmed[T Object](ctx context.Context, query Query, example T, trim func(T) T, changed func()) Cache[T] {
	transform := func(object any) (any, error) { return trim(object.(T)), nil }
	return watch(ctx, query.source(), example, transform, cache.ReflectorOptions{Name: query.Resource}, changed)
}

func watch[T Object](ctx context.Context, source cache.ListerWatcher, example T, trim cache.TransformFunc,
	options cache.ReflectorOptions, changed func(),
) Cache[T] {
	store := &notifyingStore{Store: cache.NewStore(cache.MetaNamespaceKeyFunc, cache.WithTransformer(trim)), trim: trim, changed: changed}
	go cache.NewReflectorWithOptions(source, example, store, options).RunWithContext(ctx)
	return Cache[T]{store, &store.synced}
}

// HasSynced reports whether the first list has arrived.
func (c Cache[T]) HasSynced() bool { return c.synced != nil && c.synced.Load() }

// List returns the objects, which the caller must not change.
func (c Cache[T]) List() (objects []T) {
	if c.Store == nil {
		return nil
	}
	for _, item := range c.Store.List() {
		objects = append(objects, item.(T))
	}
	return objects
}

// Get returns the object with that key, which is "name" or "namespace/name", or nil.
func (c Cache[T]) Get(key string) T {
	item, _, _ := c.Store.GetByKey(key)
	object, _ := item.(T)
	return object
}

// One returns the object of a ByName query, if it is known.
func (c Cache[T]) One() (object T, known bool) {
	if objects := c.List(); len(objects) > 0 {
		return objects[0], true
	}
	return object, false
}

// notifyingStore is a store that calls changed after each write that changes it.
type notifyingStore struct {
	cache.Store
	trim    cache.TransformFunc
	changed func()
	synced  atomic.Bool
}

// Transformer lets the reflector trim the objects of a list as they arrive.
func (s *notifyingStore) Transformer() cache.TransformFunc { return s.trim }

func (s *notifyingStore) Add(object any) error { defer s.changed(); return s.Store.Add(object) }
func (s *notifyingStore) Update(object any) error {
	before, _, _ := s.Get(object)
	err := s.Store.Update(object)
	if after, _, _ := s.Get(object); !reflect.DeepEqual(before, after) {
		s.changed()
	}
	return err
}
func (s *notifyingStore) Delete(object any) error { defer s.changed(); return s.Store.Delete(object) }

func (s *notifyingStore) Replace(objects []any, version string) error {
	defer s.changed()
	defer s.synced.Store(true)
	return s.Store.Replace(objects, version)
}
