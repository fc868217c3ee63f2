//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// powerCutEvery makes one fault in so many a power cut.
const powerCutEvery = 4

func TestChaos(t *testing.T) {
	seed, count := intFromEnv(t, "BOOTLET_CHAOS_SEED", time.Now().Unix()), int(intFromEnv(t, "BOOTLET_CHAOS_FAULTS", 100))
	nodes := intFromEnv(t, "BOOTLET_CHAOS_NODES", 4)
	t.Logf("make chaos SEED=%d FAULTS=%d NODES=%d", seed, count, nodes)
	c := newChaos(t, seed, nodes)
	c.StartWeb(t)
	c.Apply(t, framework.Fixture(t, "keeper.yaml"))
	for _, n := range c.all {
		n.WaitForStatus(t, "the checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })
	}
	c.waitForRecovery(t)
	c.StopServices(t, lab.Registry, lab.FileServer)
	writes := startWriter(t, c.servers)

	recoveries := map[string][]time.Duration{}
	for i, f := range c.plan(count) {
		target, passed := c.pickTarget(f), false
		c.fleet().Step(t, fmt.Sprintf("%d %s", i+1, f.name), func(t *testing.T) {
			t.Cleanup(func() { passed = !t.Failed() })
			t.Logf("the target is %s", target.Name)
			for _, n := range c.all {
				if !f.cutsPower || n != target && f.scope != everyNode {
					n.ForbidChange(t, workloads)
				}
			}
			c.kubeletJustFailed = false
			f.inject(t, target)
			began := time.Now()
			c.waitForRecovery(t)
			recoveries[f.name] = append(recoveries[f.name], time.Since(began))
			c.WaitForWeb(t)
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
	t.Logf("%d faults, %d acknowledged writes, none lost, %d quarantines lifted, %d rollouts retried",
		count, len(writes.acknowledged(c.servers...)), c.quarantines, c.retries)
}

// newChaos makes a cluster of up to three control-plane nodes. Any further nodes are workers.
func newChaos(t *testing.T, seed, nodes int64) *chaos {
	t.Helper()
	first := framework.NewQuickCluster(t)
	c := &chaos{
		Node: first, all: []*framework.Node{first}, random: rand.New(rand.NewPCG(uint64(seed), 0)), kubeletFailures: map[*framework.Node]int{},
	}
	for range min(nodes, 3) - 1 {
		c.all = append(c.all, first.AddNode(t, "--control-plane"))
	}
	c.servers = slices.Clone(c.all)
	for range nodes - 3 {
		c.all = append(c.all, first.AddNode(t))
	}
	return c
}

func intFromEnv(t *testing.T, variable string, otherwise int64) int64 {
	t.Helper()
	value, err := strconv.ParseInt(cmp.Or(os.Getenv(variable), fmt.Sprint(otherwise)), 10, 64)
	framework.Must(t, err)
	return value
}

// workloads prints the containers that only a power cut may restart.
const workloads = "crictl ps -q --name '^(web|client|keeper|coredns|kube-proxy|etcd)$' | sort"

// waitForRecovery waits until every node reports full health. It undoes only what the run's own kills of a kubelet are
// meant to cause: a quarantine, or a stopped rollout.
func (c *chaos) waitForRecovery(t *testing.T) {
	t.Helper()
	framework.Eventually(t, "health", func() error {
		for _, n := range c.all {
			_, err := n.Try(t, "bootlet status")
			if err == nil {
				continue
			}
			if pods := n.Status(t).Kubelet.Quarantined; len(pods) > 0 && c.kubeletFailures[n] >= 3 {
				if _, err := c.Try(t, "kubectl -n kube-system delete pod --ignore-not-found "+strings.Join(pods, " ")); err != nil {
					return err
				}
				c.kubeletFailures[n], c.quarantines = 0, c.quarantines+1
			}
			return err
		}
		rollout := c.Run(t, "bootlet kubelet status")
		if c.kubeletJustFailed && strings.Contains(rollout.Output(), "soon after its trial") {
			c.Sh(t, framework.KubeletCommand("retry --no-wait"))
			c.kubeletJustFailed, c.retries = false, c.retries+1
		}
		return rollout.Err
	})
}
