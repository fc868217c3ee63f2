//go:build e2e

package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// scope says which nodes a hit may be aimed at.
type scope int

const (
	anyNode scope = iota
	oneServer
	everyNode
)

// hit is one thing that goes wrong on a node.
type hit struct {
	name  string
	scope scope
	// begin returns once the hit has taken effect. If the hit lasts, for a random time of up to lasts, it also returns what ends it.
	begin func(t *testing.T, c *chaos, n *framework.Node) (end func())
	lasts time.Duration
	// losesPods says that the node's containers may restart, and downloads that they may need their images again.
	cutsPower, losesPods, downloads bool
	// failsKubelet says that it counts towards the quarantine of the node's kubelet pod.
	failsKubelet bool
	// alone keeps it from coming beside another hit, or during an activity.
	alone bool
}

// powerCuts returns the kinds of power cut, the plain one first.
func powerCuts() []hit {
	cut := func(name string, scope scope, before func(t *testing.T, c *chaos, n *framework.Node)) hit {
		return hit{name: name, scope: scope, lasts: 10 * time.Second, cutsPower: true, losesPods: true,
			begin: func(t *testing.T, c *chaos, n *framework.Node) func() {
				before(t, c, n)
				n.CutPower(t)
				return func() { c.boot(t, n) }
			}}
	}
	atOnce := func(*testing.T, *chaos, *framework.Node) {}
	// After 50 s the control plane takes the node for lost.
	long := cut("long power cut", anyNode, atOnce)
	long.lasts = 80 * time.Second
	return []hit{
		cut("power cut", anyNode, atOnce),
		long,
		cut("power cut of every node", everyNode, atOnce),
		cut("power cut soon after another", anyNode, func(t *testing.T, c *chaos, n *framework.Node) {
			n.CutPower(t)
			n.Boot(t)
			c.sleepUpTo(12 * time.Second)
		}),
		cut("power cut with damaged state", oneServer, func(t *testing.T, _ *chaos, n *framework.Node) {
			n.WaitFor(t, "both copies of the state to match", framework.CompareStateCopies)
			n.Sh(t, framework.DamageState)
		}),
	}
}

func otherHits() []hit { return slices.Concat(processHits(), networkHits(), resourceHits()) }

func processHits() []hit {
	// replace signals a process and waits until it is gone, so that health from before the hit does not count.
	replace := func(name, signal, process string, failsKubelet bool) hit {
		return hit{name: name, failsKubelet: failsKubelet, begin: func(t *testing.T, _ *chaos, n *framework.Node) func() {
			var pid string
			framework.Eventually(t, "the process", func() (err error) {
				pid, err = n.Try(t, "pid=$(echo "+process+" | cut -d' ' -f1); [ $pid -gt 1 ]; kill -"+signal+" $pid; echo $pid")
				return err
			})
			n.WaitFor(t, "it to end", "! kill -0 "+pid)
			return nil
		}}
	}
	deletePod := func(name string, scope scope, app func(*chaos) string) hit {
		return hit{name: name, scope: scope, alone: true, begin: func(t *testing.T, c *chaos, n *framework.Node) func() {
			pod := c.Sh(t, "kubectl -n kube-system get pod -o name -l k8s-app="+app(c)+" --field-selector spec.nodeName="+n.Name+" | xargs")
			c.Sh(t, "kubectl -n kube-system delete --ignore-not-found --wait=false "+pod)
			c.WaitForOutput(t, "it to go", "kubectl -n kube-system get --ignore-not-found "+pod, "")
			return nil
		}}
	}
	return []hit{
		replace("kubelet killed", "KILL", framework.KubeletPID, true),
		replace("kubelet hung", "STOP", framework.KubeletPID, true),
		replace("pod runner killed", "KILL", framework.PodRunnerPID, true),
		replace("standby runner killed", "KILL", framework.SystemRunnerPID, false),
		replace("agent killed", "KILL", framework.AgentPID, false),
		replace("API proxy killed", "KILL", framework.ProxyPID, false),
		script("kubelet restarted", anyNode, "systemctl restart kubelet", ""),
		script("runtime outage", anyNode, "systemctl stop containerd", "systemctl start containerd"),
		script("etcd frozen", oneServer, "pkill -STOP -x etcd", "pkill -CONT -x etcd"),
		deletePod("kubelet pod deleted", anyNode, func(*chaos) string { return "kubelet" }),
		deletePod("control-plane pod deleted", oneServer, (*chaos).randomComponent),
		{name: "control-plane process killed", scope: oneServer, begin: func(t *testing.T, c *chaos, n *framework.Node) func() {
			name := c.randomComponent()
			old := n.Sh(t, "crictl ps -q --name '^"+name+"$' | xargs")
			n.WaitFor(t, "the process", framework.SignalContainer("KILL", name))
			n.WaitFor(t, "a new container", "crictl ps -q --name '^"+name+"$' | grep -vFf <(printf '%s\\n' none "+old+")")
			return nil
		}},
	}
}

// script returns a hit that one script begins and another ends, if that is given.
func script(name string, scope scope, begin, end string) hit {
	h := hit{name: name, scope: scope, begin: func(t *testing.T, _ *chaos, n *framework.Node) func() {
		n.WaitFor(t, name, begin)
		return func() { n.Sh(t, end) }
	}}
	if end != "" {
		h.lasts = framework.PastHangTimeout
	}
	return h
}

func networkHits() []hit {
	const lasts = 2 * framework.PastHangTimeout
	partition := func(t *testing.T, _ *chaos, n *framework.Node) func() {
		n.Partition(t)
		return func() { n.Heal(t) }
	}
	link := func(name string, fault func(*chaos) lab.LinkFault) hit {
		return hit{name: name, lasts: lasts, begin: func(t *testing.T, c *chaos, n *framework.Node) func() {
			framework.Must(t, n.SetLinkFault(t.Context(), fault(c)))
			return func() { framework.Must(t, n.SetLinkFault(t.Context(), lab.LinkFault{})) }
		}}
	}
	return []hit{
		{name: "partition", lasts: lasts, begin: partition},
		{name: "partition of every node", scope: everyNode, alone: true, lasts: lasts, begin: partition},
		link("one-way partition", func(c *chaos) lab.LinkFault {
			inbound := c.random.IntN(2) == 0
			return lab.LinkFault{NoInbound: inbound, NoOutbound: !inbound}
		}),
		link("slow and lossy network", func(c *chaos) lab.LinkFault {
			return lab.LinkFault{BitsPerSecond: 1_000_000, LossPercent: 5 + c.random.IntN(20)}
		}),
	}
}

// resourceHits come alone, since a trial rightly fails if its node comes under pressure.
func resourceHits() []hit {
	disk := script("full disk", anyNode, fillDisk, "rm /root/fill.*")
	disk.losesPods, disk.downloads, disk.alone = true, true, true
	return []hit{disk, {
		name: "memory pressure", lasts: 10 * time.Second, losesPods: true, alone: true,
		begin: func(t *testing.T, _ *chaos, n *framework.Node) func() {
			// The hog takes the page cache's memory, and then more until the kernel kills it. Without the limit it stops at 2 GB.
			n.Sh(t, "systemd-run --unit hog -p OOMScoreAdjust=1000 -p Restart=always sh -c 'sleep 1; head -c 2G /dev/zero | tail'")
			lift, err := n.LimitMemory()
			framework.Must(t, err)
			// The limit goes first, since a node with no page cache cannot run a command.
			return func() {
				framework.Must(t, lift())
				n.Sh(t, "systemctl stop hog")
			}
		},
	}}
}

func (c *chaos) randomComponent() string {
	return framework.ControlPlaneComponents()[c.random.IntN(len(framework.ControlPlaneComponents()))]
}
