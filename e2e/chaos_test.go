//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/hack/lab"
)

// powerCutEvery is the share of power cuts among the faults: one in so many.
const powerCutEvery = 4

func TestChaos(t *testing.T) {
	seed, count := setting(t, "BOOTLET_CHAOS_SEED", time.Now().Unix()), int(setting(t, "BOOTLET_CHAOS_FAULTS", 100))
	t.Logf("make chaos SEED=%d FAULTS=%d", seed, count)
	c := &chaos{node: newCluster(t), random: rand.New(rand.NewPCG(uint64(seed), 0))}
	c.startWeb(t)
	c.apply(t, fixture(t, "keeper.yaml"))
	c.awaitStatus(t, "the checkpoint", func(s nodeStatus) bool { return s.checkpoint("keeper").Settled })
	c.stopServices(t, lab.Registry, lab.FileServer)
	writes := startWriter(t, c.node)

	recoveries := map[string][]time.Duration{}
	for i, f := range c.plan(count) {
		passed := c.subtest(t, fmt.Sprintf("%d %s", i+1, f.name), func(t *testing.T) {
			if !f.cutsPower {
				c.keepOutput(t, workloads)
			}
			f.inject(t)
			began := time.Now()
			c.awaitRecovery(t)
			recoveries[f.name] = append(recoveries[f.name], time.Since(began))
			c.awaitWeb(t)
			writes.expectAllKept(t)
		})
		if !passed {
			return
		}
	}
	for _, name := range slices.Sorted(maps.Keys(recoveries)) {
		times := slices.Sorted(slices.Values(recoveries[name]))
		t.Logf("| %s | %d | %.0f | %.0f |", name, len(times), times[len(times)/2].Seconds(), slices.Max(times).Seconds())
	}
	t.Logf("%d faults, %d acknowledged writes, none lost, %d quarantines lifted", count, len(writes.acknowledged()), c.quarantines)
}

func setting(t *testing.T, variable string, otherwise int64) int64 {
	t.Helper()
	value, err := strconv.ParseInt(cmp.Or(os.Getenv(variable), fmt.Sprint(otherwise)), 10, 64)
	must(t, err)
	return value
}

// workloads prints the containers that only a power cut may restart.
const workloads = "crictl ps -q --name '^(web|client|keeper|coredns|kube-proxy|etcd)$' | sort"

// awaitRecovery waits for full health. Its one deed is to delete a pod that the run's own kills have got quarantined.
func (c *chaos) awaitRecovery(t *testing.T) {
	t.Helper()
	eventually(t, "health", func() error {
		if pods := c.status(t).Kubelet.Quarantined; len(pods) > 0 {
			if c.blows < 3 {
				t.Fatalf("%v is quarantined after %d blows", pods, c.blows)
			}
			if _, err := c.try(t, system+"delete pod --ignore-not-found "+strings.Join(pods, " ")); err != nil {
				return err
			}
			c.blows, c.quarantines = 0, c.quarantines+1
		}
		_, err := c.try(t, "bootlet status")
		return err
	})
}

// writer makes ConfigMaps for as long as the test runs, and remembers those that the API acknowledged.
type writer struct {
	node  *node
	mu    sync.Mutex
	names []string
}

func startWriter(t *testing.T, n *node) *writer {
	t.Helper()
	config := n.restConfig(t)
	config.Timeout = 2 * time.Second
	// Without HTTP/2, a connection to a node that lost power ends with the request that timed out on it.
	config.NextProtos = []string{"http/1.1"}
	client, err := kubernetes.NewForConfig(config)
	must(t, err)
	w := &writer{node: n}
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; t.Context().Err() == nil; i++ {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("write-", i)}}
			if _, err := client.CoreV1().ConfigMaps("default").Create(context.WithoutCancel(t.Context()), object, metav1.CreateOptions{}); err == nil {
				w.mu.Lock()
				w.names = append(w.names, object.Name)
				w.mu.Unlock()
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(running.Wait)
	return w
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.names)
}

// expectAllKept first waits for one more write, so that a cluster which takes none cannot pass.
func (w *writer) expectAllKept(t *testing.T) {
	t.Helper()
	before := len(w.acknowledged())
	eventually(t, "a write", func() error {
		if len(w.acknowledged()) == before {
			return fmt.Errorf("the API has acknowledged none since write %d", before)
		}
		return nil
	})
	acknowledged := w.acknowledged()
	list, err := w.node.client(t).CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	kept := map[string]bool{}
	for _, object := range list.Items {
		kept[object.Name] = true
	}
	if lost := slices.DeleteFunc(acknowledged, func(name string) bool { return kept[name] }); len(lost) > 0 {
		t.Fatalf("acknowledged writes are lost: %v", lost)
	}
}
