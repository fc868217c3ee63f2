//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/e2e/framework"
)

// writeInterval is the time between writes, for all servers together.
const writeInterval = 200 * time.Millisecond

// writer makes ConfigMaps through each API server for as long as the test runs, and remembers those that were acknowledged.
type writer struct {
	servers   []*framework.Node
	successes successes
	mu        sync.Mutex
	names     map[*framework.Node][]string
}

func startWriter(t *testing.T, servers []*framework.Node) *writer {
	t.Helper()
	w := &writer{servers: servers, names: map[*framework.Node][]string{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, n := range servers {
		config := n.RESTConfig(t)
		config.Timeout = 2 * time.Second
		// Without HTTP/2, a connection to a node that lost power ends with the request that timed out on it.
		config.NextProtos = []string{"http/1.1"}
		client, err := kubernetes.NewForConfig(config)
		framework.Must(t, err)
		running.Go(func() {
			for i := 0; t.Context().Err() == nil; i++ {
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(n.Name, "-", i)}}
				_, err := client.CoreV1().ConfigMaps("default").Create(context.WithoutCancel(t.Context()), object, metav1.CreateOptions{})
				if err == nil {
					w.successes.add()
					w.mu.Lock()
					w.names[n] = append(w.names[n], object.Name)
					w.mu.Unlock()
				}
				time.Sleep(writeInterval * time.Duration(len(servers)))
			}
		})
	}
	return w
}

func (w *writer) acknowledged(by ...*framework.Node) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range by {
		names = append(names, w.names[n]...)
	}
	return names
}

// expectAllKept checks that each server has every acknowledged write. It first waits for one more write to that server, so
// that a server that accepts no writes cannot pass.
func (w *writer) expectAllKept(t *testing.T) {
	t.Helper()
	for _, n := range w.servers {
		before := len(w.acknowledged(n))
		framework.Eventually(t, "a write", func() error {
			if len(w.acknowledged(n)) == before {
				return fmt.Errorf("%s has acknowledged none since write %d", n.Name, before)
			}
			return nil
		})
		acknowledged := w.acknowledged(w.servers...)
		list, err := n.Client(t).CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
		framework.Must(t, err)
		kept := map[string]bool{}
		for _, object := range list.Items {
			kept[object.Name] = true
		}
		if lost := slices.DeleteFunc(acknowledged, func(name string) bool { return kept[name] }); len(lost) > 0 {
			t.Fatalf("%s has lost acknowledged writes: %v", n.Name, lost)
		}
	}
}
