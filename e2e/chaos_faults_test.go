//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// chaos is the state of one run of random faults. Commands run on the embedded node, which is a control-plane node that
// the current fault does not affect, if there is one.
type chaos struct {
	*framework.Node
	servers, all []*framework.Node
	random       *rand.Rand
	// kubeletFailures counts the injected faults that each node may rightly record as failures of its kubelet pod.
	kubeletFailures    map[*framework.Node]int
	quarantines, edits int
	// kubeletJustFailed says that the current fault is one of those.
	kubeletJustFailed bool
	retries           int
}

// scope says which nodes a fault may affect.
type scope int

const (
	anyNode scope = iota
	oneServer
	everyNode
)

// fault is one kind of fault. Its inject function returns once the fault has taken effect and any outage has ended.
type fault struct {
	name      string
	scope     scope
	cutsPower bool
	inject    func(t *testing.T, target *framework.Node)
}

// plan picks count faults. It draws from shuffled lists of all kinds, so that every kind comes up, in an order that only
// the seed decides.
func (c *chaos) plan(count int) []fault {
	draw := func(kinds []fault, count int) (drawn []fault) {
		for len(drawn) < count {
			for _, i := range c.random.Perm(len(kinds)) {
				drawn = append(drawn, kinds[i])
			}
		}
		return drawn[:count]
	}
	others := append(append(c.processFaults(), c.outageFaults()...), c.editFaults()...)
	plan := append(draw(c.powerCuts(), count/powerCutEvery), draw(others, count-count/powerCutEvery)...)
	c.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

// pickTarget picks the node that a fault affects, and makes commands run on another node.
func (c *chaos) pickTarget(f fault) *framework.Node {
	among := c.all
	if f.scope != anyNode {
		among = c.servers
	}
	i := c.random.IntN(len(among))
	c.Node = c.servers[(i+1)%len(c.servers)]
	return among[i]
}

func (c *chaos) sleepUpTo(most time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(most))))
}

func (c *chaos) randomComponent() string {
	return framework.ControlPlaneComponents()[c.random.IntN(len(framework.ControlPlaneComponents()))]
}

// goodEdit makes a harmless edit that gives a DaemonSet a command that it has never had.
func (c *chaos) goodEdit(t *testing.T, name string) {
	c.edits++
	flag := fmt.Sprintf("--vmodule=none%d=1", c.edits)
	if name == "kubelet" {
		c.Sh(t, framework.SetKubeletArg(flag))
	} else {
		c.Sh(t, framework.AddFlag(name, flag))
	}
}

// startRollout begins a rollout, and returns at a random point of it.
func (c *chaos) startRollout(t *testing.T, name string) {
	c.goodEdit(t, name)
	c.sleepUpTo(time.Duration(len(c.all)) * 8 * time.Second)
}

func (c *chaos) powerCuts() []fault {
	cut := func(name string, scope scope, before func(t *testing.T, target *framework.Node)) fault {
		return fault{name, scope, true, func(t *testing.T, target *framework.Node) {
			before(t, target)
			targets := []*framework.Node{target}
			if scope == everyNode {
				targets = c.all
			}
			for _, n := range targets {
				n.CutPower(t)
			}
			for _, i := range c.random.Perm(len(targets)) {
				targets[i].Boot(t)
			}
		}}
	}
	return []fault{
		cut("power cut", anyNode, func(*testing.T, *framework.Node) { c.sleepUpTo(time.Second) }),
		cut("power cut of every node", everyNode, func(*testing.T, *framework.Node) { c.sleepUpTo(time.Second) }),
		cut("power cut during the recovery from one", anyNode, func(t *testing.T, n *framework.Node) {
			n.CutPower(t)
			n.Boot(t)
			c.sleepUpTo(15 * time.Second)
		}),
		cut("power cut during a control-plane rollout", oneServer, func(t *testing.T, _ *framework.Node) {
			c.startRollout(t, c.randomComponent())
		}),
		cut("power cut during a kubelet rollout", anyNode, func(t *testing.T, _ *framework.Node) { c.startRollout(t, "kubelet") }),
		cut("power cut with damaged state", oneServer, func(t *testing.T, n *framework.Node) {
			n.WaitFor(t, "both copies of the state to match", framework.CompareStateCopies)
			n.Sh(t, framework.DamageState)
		}),
	}
}

func (c *chaos) processFaults() []fault {
	// replace signals a process and waits until it is gone, so that health from before the fault does not count.
	replace := func(name, signal, process string, failures int) fault {
		return fault{name: name, inject: func(t *testing.T, n *framework.Node) {
			pid := n.Sh(t, "echo "+process)
			n.Sh(t, "kill -"+signal+" "+pid)
			n.WaitFor(t, "it to end", "! kill -0 "+pid)
			c.kubeletFailures[n], c.kubeletJustFailed = c.kubeletFailures[n]+failures, failures > 0
		}}
	}
	deletePod := func(t *testing.T, name string, n *framework.Node) {
		pod := c.Sh(t, "kubectl -n kube-system get pod -o name -l k8s-app="+name+" --field-selector spec.nodeName="+n.Name+" | xargs")
		c.Sh(t, "kubectl -n kube-system delete --ignore-not-found --wait=false "+pod)
		c.WaitForOutput(t, "it to go", "kubectl -n kube-system get --ignore-not-found "+pod, "")
	}
	return []fault{
		replace("kubelet killed", "KILL", framework.KubeletPID, 1),
		replace("kubelet hung", "STOP", framework.KubeletPID, 1),
		replace("pod runner killed", "KILL", framework.PodRunnerPID, 1),
		replace("standby runner killed", "KILL", framework.SystemRunnerPID, 0),
		replace("agent killed", "KILL", "$(systemctl show -P MainPID bootlet)", 0),
		replace("API proxy killed", "KILL", "$(systemctl show -P MainPID bootlet-proxy)", 0),
		{name: "kubelet restarted", inject: func(t *testing.T, n *framework.Node) { n.Sh(t, "systemctl restart kubelet") }},
		{name: "kubelet pod deleted", inject: func(t *testing.T, n *framework.Node) { deletePod(t, "kubelet", n) }},
		{name: "control-plane pod deleted", scope: oneServer, inject: func(t *testing.T, n *framework.Node) {
			deletePod(t, c.randomComponent(), n)
		}},
		{name: "control-plane process killed", scope: oneServer, inject: func(t *testing.T, n *framework.Node) {
			name := c.randomComponent()
			old := n.Sh(t, "crictl ps -q --name '^"+name+"$'")
			n.Sh(t, framework.SignalContainer("KILL", name))
			n.WaitFor(t, "a new container", "crictl ps -q --name '^"+name+"$' | grep -v '"+old+"'")
		}},
	}
}

func (c *chaos) outageFaults() []fault {
	outage := func(name string, scope scope, begin, end string) fault {
		return fault{name: name, scope: scope, inject: func(t *testing.T, n *framework.Node) {
			n.Sh(t, begin)
			c.sleepUpTo(framework.PastHangTimeout)
			n.Sh(t, end)
		}}
	}
	partition := func(t *testing.T, targets ...*framework.Node) {
		for _, n := range targets {
			n.Partition(t)
		}
		c.sleepUpTo(2 * framework.PastHangTimeout)
		for _, n := range targets {
			n.Heal(t)
		}
	}
	return []fault{
		outage("runtime outage", anyNode, "systemctl stop containerd", "systemctl start containerd"),
		outage("etcd frozen", oneServer, framework.SignalContainer("STOP", "etcd"), framework.SignalContainer("CONT", "etcd")),
		{name: "partition", inject: func(t *testing.T, n *framework.Node) { partition(t, n) }},
		{name: "partition of every node", scope: everyNode, inject: func(t *testing.T, _ *framework.Node) { partition(t, c.all...) }},
		{name: "partition during a kubelet rollout", inject: func(t *testing.T, n *framework.Node) {
			c.startRollout(t, "kubelet")
			partition(t, n)
		}},
		{name: "partition during a control-plane rollout", scope: oneServer, inject: func(t *testing.T, n *framework.Node) {
			c.startRollout(t, c.randomComponent())
			partition(t, n)
		}},
	}
}

// editFaults returns the changes that an administrator makes, good and bad.
func (c *chaos) editFaults() []fault {
	edit := func(name string, inject func(t *testing.T)) fault {
		return fault{name: name, scope: everyNode, inject: func(t *testing.T, _ *framework.Node) { inject(t) }}
	}
	return []fault{
		edit("control-plane rollout", func(t *testing.T) { c.goodEdit(t, c.randomComponent()) }),
		edit("kubelet rollout", func(t *testing.T) { c.goodEdit(t, "kubelet") }),
		edit("bad control-plane edit, undone", func(t *testing.T) {
			name := c.randomComponent()
			c.Sh(t, framework.AddFlag(name, "--no-such-flag"))
			c.WaitFor(t, "the new pod to fail",
				"kubectl -n kube-system get pods -l k8s-app="+name+" -o jsonpath='{..message}' | grep -q 'unknown flag'")
			c.Sh(t, "kubectl -n kube-system rollout undo ds/"+name)
		}),
		edit("bad kubelet, undone", func(t *testing.T) {
			c.edits++
			c.fleet().ExpectRolloutStalls(t, framework.SetKubeletArg(fmt.Sprint("--image-gc-high-threshold=", 100+c.edits)),
				"imageGCHighThresholdPercent")
			c.Sh(t, framework.UndoKubelet)
		}),
	}
}

func (c *chaos) fleet() framework.Fleet { return framework.FleetOf(c.all[0], c.all[1:]...) }
