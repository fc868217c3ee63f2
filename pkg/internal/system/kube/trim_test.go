package kube

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestATrimmedCacheReportsOnlyChangesOfWhatItKeeps(t *testing.T) {
	event := func(kind, name, version, label string) string {
		return fmt.Sprintf(`{"type":%q,"object":{"kind":"Node","apiVersion":"v1","metadata":{"name":%q,"resourceVersion":%q,"labels":{"a":%q}}}}`,
			kind, name, version, label)
	}
	events := make(chan string, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
		case !query.Has("watch"):
			_, _ = io.WriteString(w, `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"1"},`+
				`"items":[{"metadata":{"name":"one","resourceVersion":"1","labels":{"a":"x"}}}]}`)
		default:
			for text := range events {
				_, _ = io.WriteString(w, text)
				w.(http.Flusher).Flush()
			}
		}
	}))
	defer server.Close()
	defer close(events)
	events <- event("MODIFIED", "one", "2", "x")
	events <- event("MODIFIED", "one", "3", "y")
	events <- event("ADDED", "two", "4", "z")

	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})
	trim := func(node *corev1.Node) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}}
	}
	// The watch waits at each change until the test has received it.
	changes := make(chan struct{})
	var count atomic.Int32
	nodes := WatchTrimmed(t.Context(), Query{Client: client.CoreV1().RESTClient(), Resource: "nodes"}, &corev1.Node{}, trim, func() {
		count.Add(1)
		changes <- struct{}{}
	})
	for range 3 {
		<-changes
	}
	if one := nodes.Get("one"); !nodes.HasSynced() || nodes.Get("two") == nil || one.Labels["a"] != "y" || one.ResourceVersion != "" {
		t.Errorf("after three changes the cache holds %v", nodes.List())
	}
	if count.Load() != 3 {
		t.Errorf("got %d changes, want the list, the new label and the new Node", count.Load())
	}
}
