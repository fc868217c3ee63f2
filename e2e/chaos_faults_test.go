//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
)

// chaos runs commands on a control-plane node that the present fault spares, if there is one.
type chaos struct {
	*framework.Node
	servers, all []*framework.Node
	random       *rand.Rand
	// blows counts the faults that may rightly count against each node's kubelet pod.
	blows              map[*framework.Node]int
	quarantines, edits int
	// justStruck says that the present fault is such a blow.
	justStruck bool
	retries    int
}

// reach says which nodes a fault may strike.
type reach int

const (
	anyNode reach = iota
	oneServer
	everyNode
)

// fault returns once it has taken effect, and whatever it holds is let go.
type fault struct {
	name      string
	reach     reach
	cutsPower bool
	inject    func(t *testing.T, victim *framework.Node)
}

// plan deals faults from shuffled decks, so that every kind comes up, in an order that only the seed decides.
func (c *chaos) plan(count int) []fault {
	deal := func(kinds []fault, count int) (dealt []fault) {
		for len(dealt) < count {
			for _, i := range c.random.Perm(len(kinds)) {
				dealt = append(dealt, kinds[i])
			}
		}
		return dealt[:count]
	}
	others := append(append(c.processFaults(), c.outages()...), c.edited()...)
	plan := append(deal(c.powerCuts(), count/powerCutEvery), deal(others, count-count/powerCutEvery)...)
	c.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

// aim picks a fault's victim, and moves the commands to another node.
func (c *chaos) aim(f fault) *framework.Node {
	among := c.all
	if f.reach != anyNode {
		among = c.servers
	}
	i := c.random.IntN(len(among))
	c.Node = c.servers[(i+1)%len(c.servers)]
	return among[i]
}

func (c *chaos) pause(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

func (c *chaos) component() string {
	return framework.ControlPlaneComponents()[c.random.IntN(len(framework.ControlPlaneComponents()))]
}

// goodEdit gives a DaemonSet a command that it has never had.
func (c *chaos) goodEdit(t *testing.T, name string) {
	c.edits++
	flag := fmt.Sprintf("--vmodule=none%d=1", c.edits)
	if name == "kubelet" {
		c.Sh(t, framework.SetKubeletArg(flag))
	} else {
		c.Sh(t, framework.AddFlag(name, flag))
	}
}

// midRollout begins a rollout, and returns at some point of its way through the nodes.
func (c *chaos) midRollout(t *testing.T, name string) {
	c.goodEdit(t, name)
	c.pause(time.Duration(len(c.all)) * 8 * time.Second)
}

func (c *chaos) powerCuts() []fault {
	cut := func(name string, reach reach, before func(t *testing.T, victim *framework.Node)) fault {
		return fault{name, reach, true, func(t *testing.T, victim *framework.Node) {
			before(t, victim)
			victims := []*framework.Node{victim}
			if reach == everyNode {
				victims = c.all
			}
			for _, n := range victims {
				n.CutPower(t)
			}
			for _, i := range c.random.Perm(len(victims)) {
				victims[i].Boot(t)
			}
		}}
	}
	return []fault{
		cut("power cut", anyNode, func(*testing.T, *framework.Node) { c.pause(time.Second) }),
		cut("power cut of every node", everyNode, func(*testing.T, *framework.Node) { c.pause(time.Second) }),
		cut("power cut during the recovery from one", anyNode, func(t *testing.T, n *framework.Node) { n.CutPower(t); n.Boot(t); c.pause(15 * time.Second) }),
		cut("power cut during a control-plane rollout", oneServer, func(t *testing.T, _ *framework.Node) { c.midRollout(t, c.component()) }),
		cut("power cut during a kubelet rollout", anyNode, func(t *testing.T, _ *framework.Node) { c.midRollout(t, "kubelet") }),
		cut("power cut with damaged state", oneServer, func(t *testing.T, n *framework.Node) {
			n.WaitFor(t, "whole state", framework.CompareStateCopies)
			n.Sh(t, framework.DamageState)
		}),
	}
}

func (c *chaos) processFaults() []fault {
	// replace waits for the process to be gone, so that no health from before the fault counts.
	replace := func(name, signal, process string, blow int) fault {
		return fault{name: name, inject: func(t *testing.T, n *framework.Node) {
			pid := n.Sh(t, "echo "+process)
			n.Sh(t, "kill -"+signal+" "+pid)
			n.WaitFor(t, "it to end", "! kill -0 "+pid)
			c.blows[n], c.justStruck = c.blows[n]+blow, blow > 0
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
		{name: "control-plane pod deleted", reach: oneServer, inject: func(t *testing.T, n *framework.Node) { deletePod(t, c.component(), n) }},
		{name: "control-plane process killed", reach: oneServer, inject: func(t *testing.T, n *framework.Node) {
			name := c.component()
			old := n.Sh(t, "crictl ps -q --name '^"+name+"$'")
			n.Sh(t, framework.SignalContainer("KILL", name))
			n.WaitFor(t, "a successor", "crictl ps -q --name '^"+name+"$' | grep -v '"+old+"'")
		}},
	}
}

func (c *chaos) outages() []fault {
	outage := func(name string, reach reach, begin, end string) fault {
		return fault{name: name, reach: reach, inject: func(t *testing.T, n *framework.Node) {
			n.Sh(t, begin)
			c.pause(framework.PastHangTimeout)
			n.Sh(t, end)
		}}
	}
	partition := func(t *testing.T, victims ...*framework.Node) {
		for _, n := range victims {
			n.Partition(t)
		}
		c.pause(2 * framework.PastHangTimeout)
		for _, n := range victims {
			n.Heal(t)
		}
	}
	return []fault{
		outage("runtime outage", anyNode, "systemctl stop containerd", "systemctl start containerd"),
		outage("etcd frozen", oneServer, framework.SignalContainer("STOP", "etcd"), framework.SignalContainer("CONT", "etcd")),
		{name: "partition", inject: func(t *testing.T, n *framework.Node) { partition(t, n) }},
		{name: "partition of every node", reach: everyNode, inject: func(t *testing.T, _ *framework.Node) { partition(t, c.all...) }},
		{name: "partition during a kubelet rollout", inject: func(t *testing.T, n *framework.Node) { c.midRollout(t, "kubelet"); partition(t, n) }},
		{name: "partition during a control-plane rollout", reach: oneServer, inject: func(t *testing.T, n *framework.Node) {
			c.midRollout(t, c.component())
			partition(t, n)
		}},
	}
}

// edited are the changes that an administrator makes, good and bad.
func (c *chaos) edited() []fault {
	edit := func(name string, inject func(t *testing.T)) fault {
		return fault{name: name, reach: everyNode, inject: func(t *testing.T, _ *framework.Node) { inject(t) }}
	}
	return []fault{
		edit("control-plane rollout", func(t *testing.T) { c.goodEdit(t, c.component()) }),
		edit("kubelet rollout", func(t *testing.T) { c.goodEdit(t, "kubelet") }),
		edit("bad control-plane edit, undone", func(t *testing.T) {
			name := c.component()
			c.Sh(t, framework.AddFlag(name, "--no-such-flag"))
			c.WaitFor(t, "the new pod to fail", "kubectl -n kube-system get pods -l k8s-app="+name+" -o jsonpath='{..message}' | grep -q 'unknown flag'")
			c.Sh(t, "kubectl -n kube-system rollout undo ds/"+name)
		}),
		edit("bad kubelet, undone", func(t *testing.T) {
			c.edits++
			c.fleet().ExpectRolloutStalls(t, framework.SetKubeletArg(fmt.Sprint("--image-gc-high-threshold=", 100+c.edits)), "imageGCHighThresholdPercent")
			c.Sh(t, framework.UndoKubelet)
		}),
	}
}

func (c *chaos) fleet() framework.Fleet { return framework.FleetOf(c.all[0], c.all[1:]...) }
