//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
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

// maxGap is how long a fault of one node may keep the other nodes' clients, or the writer, from any success.
const maxGap = 20 * time.Second

// TestChaos runs the batches of a campaign that have not passed yet. Each has its own seed and its own cluster.
func TestChaos(t *testing.T) {
	first, faults := intFromEnv(t, "BOOTLET_CHAOS_SEED", 1), intFromEnv(t, "BOOTLET_CHAOS_FAULTS", 100)
	nodes := intFromEnv(t, "BOOTLET_CHAOS_NODES", 4)
	records := recordDir(cmp.Or(os.Getenv("BOOTLET_CHAOS_RECORD"), framework.BinDir+"/chaos"))
	var passed []batchRecord
	for seed := first; (seed-first)*batchSize < faults; seed++ {
		record, found := records.read(t, seed, nodes)
		if !found {
			record = batchRecord{Seed: seed, Nodes: nodes, Began: time.Now(), Plan: planBatch(seed, nodes)}
			name := fmt.Sprint("seed_", seed)
			if !t.Run(name, func(t *testing.T) { runBatch(t, &record) }) {
				records.keepFailure(t, record, t.Name()+"."+name)
				continue
			}
			// A batch that -run has cut short does not count.
			if len(record.Results) < len(record.Plan) {
				continue
			}
			records.write(t, record)
		}
		passed = append(passed, record)
	}
	t.Log(summarize(passed))
}

func intFromEnv(t *testing.T, variable string, otherwise int) int {
	t.Helper()
	value, err := strconv.Atoi(cmp.Or(os.Getenv(variable), fmt.Sprint(otherwise)))
	framework.Must(t, err)
	return value
}

// chaos is the state of one batch. Commands run on the embedded node, which is a control-plane node that the current fault does not
// affect, if there is one.
type chaos struct {
	*framework.Node
	servers, all []*framework.Node
	// random decides the timing, and the details that the plan leaves open.
	random  *rand.Rand
	clients map[*framework.Node]*successes
	writer  *writer
	edits   int
	// bootedAt is when the current fault last booted a node.
	bootedAt time.Time
	// reruns counts the commands of the current fault that had to be run again.
	reruns int
}

// runBatch makes a cluster, and injects the record's faults until one fails.
func runBatch(t *testing.T, record *batchRecord) {
	c := newChaos(t, *record)
	for i, fault := range record.Plan {
		passed := true
		c.fleet().Step(t, fmt.Sprintf("%d %s", i+1, fault.title()), func(t *testing.T) {
			t.Cleanup(func() { passed = !t.Failed() })
			record.Failed = i + 1
			record.Results = append(record.Results, c.runFault(t, fault))
		})
		if !passed {
			return
		}
	}
	record.Failed, record.Writes = 0, len(c.writer.acknowledged(c.servers...))
}

// newChaos makes a cluster with its workloads.
func newChaos(t *testing.T, record batchRecord) *chaos {
	t.Helper()
	first, version := framework.NewWatchedNode(t), lab.DefaultVersion()
	if slices.ContainsFunc(record.Plan, func(f plannedFault) bool { return f.During == anUpgrade }) {
		version = earlierPatch
	}
	first.Write(t, "/root/cluster.yaml", framework.Fixture(t, "chaos-cluster.yaml"), 0o644)
	first.Sh(t, "bootlet up --config /root/cluster.yaml --kubernetes-version "+version)
	c := &chaos{Node: first, all: []*framework.Node{first}, random: rand.New(rand.NewPCG(uint64(record.Seed), 1))}
	for range serverCount(record.Nodes) - 1 {
		waitForLowLoad(t)
		c.all = append(c.all, first.AddNode(t, "--control-plane"))
	}
	c.servers = slices.Clone(c.all)
	for len(c.all) < record.Nodes {
		waitForLowLoad(t)
		c.all = append(c.all, first.AddNode(t))
	}
	const dnsNodes = "kubectl -n kube-system get pods -l k8s-app=kube-dns --no-headers -o custom-columns=:spec.nodeName | sort -u | wc -l"
	c.WaitForOutput(t, "CoreDNS to be spread", dnsNodes, fmt.Sprint(min(2, len(c.all))))
	c.WaitForCoreDNS(t)
	waitForLowLoad(t)
	c.Apply(t, framework.Fixture(t, "replicated.yaml"))
	c.Apply(t, framework.Fixture(t, "keeper.yaml"))
	for _, n := range c.all {
		n.WaitForStatus(t, "the checkpoint", func(s framework.NodeStatus) bool { return s.Checkpoint("keeper").Settled })
	}
	c.clients, c.writer = watchClients(t, c.all), startWriter(t, c.servers)
	c.waitForRecovery(t)
	c.waitForClients(t)
	return c
}

func (c *chaos) fleet() framework.Fleet { return framework.FleetOf(c.all[0], c.all[1:]...) }

// runFault injects one fault, waits for the cluster to recover by itself, and checks what the workloads have seen.
func (c *chaos) runFault(t *testing.T, fault plannedFault) faultResult {
	waitForLowLoad(t)
	during, hits := activityNamed(fault.During), fault.hits()
	c.Node, c.reruns, c.bootedAt = c.servers[fault.CommandNode], 0, time.Time{}
	if !during.downloads && !slices.ContainsFunc(hits, func(h hit) bool { return h.downloads }) {
		c.StopServices(t, lab.Registry, lab.FileServer)
	}
	bystanders := slices.Clone(c.all)
	for i, n := range c.all {
		affected, losesPods := fault.affects(i)
		if affected {
			bystanders = slices.DeleteFunc(bystanders, func(other *framework.Node) bool { return other == n })
		}
		if !losesPods {
			forbidRestarts(t, n, !during.replacesSystemPods)
		}
		c.clients[n].longestGap()
	}
	c.writer.successes.longestGap()

	finish := func() {}
	if during.start != nil {
		finish = during.start(t, c, fault)
		c.sleepUpTo(during.lasts)
	}
	c.inject(t, fault)
	ended := time.Now()
	finish()
	c.waitForRecovery(t)
	result := faultResult{Recovery: seconds(time.Since(ended)), Reruns: c.reruns}
	c.waitForClients(t)
	c.writer.expectAllKept(t)

	judged := bystanders
	if len(judged) == 0 {
		judged = c.all
	}
	var serviceGap time.Duration
	for _, n := range judged {
		serviceGap = max(serviceGap, c.clients[n].longestGap())
	}
	writeGap := c.writer.successes.longestGap()
	result.ServiceGap, result.WriteGap = seconds(serviceGap), seconds(writeGap)
	t.Logf("%+v", result)
	if len(c.servers) == maxServers && len(bystanders) >= len(c.all)-1 && max(serviceGap, writeGap) > maxGap {
		t.Errorf("the workloads should not wait more than %s for a fault of one node", maxGap)
	}
	return result
}

// inject begins the fault's hits, lets them last for a random time, and ends them in a random order.
func (c *chaos) inject(t *testing.T, fault plannedFault) {
	var ends []func()
	var lasts time.Duration
	for i, h := range fault.hits() {
		targets := c.all
		if h.scope != everyNode {
			targets = c.all[fault.Hits[i].Node:][:1]
		}
		for _, n := range targets {
			t.Logf("%s: %s on %s", time.Now().Format(time.TimeOnly), h.name, n.Name)
			if end := h.begin(t, c, n); end != nil {
				ends = append(ends, end)
			}
		}
		lasts = max(lasts, h.lasts)
	}
	losesQuorum := len(c.servers) == maxServers && fault.affectedServers() > 1
	if losesQuorum {
		c.limitServers(t, coresWithoutQuorum)
	}
	c.sleepUpTo(lasts)
	if losesQuorum {
		c.limitServers(t, 0)
	}
	for _, i := range c.random.Perm(len(ends)) {
		ends[i]()
	}
}

func (c *chaos) sleepUpTo(most time.Duration) {
	time.Sleep(time.Duration(c.random.Float64() * float64(most)))
}

// waitForRecovery waits until every node reports full health, and no kubelet rollout is under way.
func (c *chaos) waitForRecovery(t *testing.T) {
	t.Helper()
	framework.Eventually(t, "health", func() error {
		for _, n := range c.all {
			if _, err := n.Try(t, "bootlet status"); err != nil {
				return fmt.Errorf("%s: %w", n.Name, err)
			}
		}
		return c.Run(t, "bootlet kubelet status").Err
	})
}

// forbidRestarts fails the test if a workload's container on the node ends before the test does. With systemPods, the same goes
// for etcd, CoreDNS and kube-proxy.
func forbidRestarts(t *testing.T, n *framework.Node, systemPods bool) {
	t.Helper()
	names := "server|client|keeper"
	if systemPods {
		names += "|coredns|kube-proxy|etcd"
	}
	list := "crictl ps --name '^(" + names + ")$' | awk 'NR > 1 { print $1 \"/\" $(NF-1) }'"
	before := strings.Fields(n.Sh(t, list))
	t.Cleanup(func() {
		after, err := n.Try(t, list)
		ended := slices.DeleteFunc(before, func(container string) bool { return strings.Contains(after, container) })
		if !t.Failed() && len(ended) > 0 {
			t.Errorf("these containers on %s have ended: %v %v", n.Name, ended, err)
		}
	})
}
