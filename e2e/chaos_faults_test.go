//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

type chaos struct {
	*node
	random *rand.Rand
	// blows counts the faults that may rightly count against the kubelet pod.
	blows, quarantines, edits int
}

// fault returns once it has taken effect, and whatever it holds is let go.
type fault struct {
	name      string
	cutsPower bool
	inject    func(t *testing.T)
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
	plan := append(deal(c.powerCuts(), count/powerCutEvery), deal(c.otherFaults(), count-count/powerCutEvery)...)
	c.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

func (c *chaos) pause(most time.Duration) { time.Sleep(time.Duration(c.random.Int64N(int64(most)))) }

func (c *chaos) component() string { return controlPlane()[c.random.IntN(len(controlPlane()))] }

// goodEdit gives a DaemonSet a command that it has never had.
func (c *chaos) goodEdit(t *testing.T, name string) {
	c.edits++
	flag := fmt.Sprintf("--vmodule=none%d=1", c.edits)
	if name == "kubelet" {
		c.sh(t, setKubeletArg(flag))
	} else {
		c.sh(t, addFlag(name, flag))
	}
}

func (c *chaos) powerCuts() []fault {
	cut := func(name string, before func(t *testing.T)) fault {
		return fault{name: name, cutsPower: true, inject: func(t *testing.T) {
			before(t)
			c.cut(t)
			c.boot(t)
			c.blows = 0
		}}
	}
	return []fault{
		cut("power cut", func(*testing.T) { c.pause(time.Second) }),
		cut("power cut during the recovery from one", func(t *testing.T) { c.cut(t); c.boot(t); c.pause(15 * time.Second) }),
		cut("power cut during a control-plane rollout", func(t *testing.T) { c.goodEdit(t, c.component()); c.pause(12 * time.Second) }),
		cut("power cut during a kubelet rollout", func(t *testing.T) { c.goodEdit(t, "kubelet"); c.pause(22 * time.Second) }),
		cut("power cut with damaged state", func(t *testing.T) { c.await(t, "whole state", mirrorsAgree); c.sh(t, damageState) }),
	}
}

func (c *chaos) otherFaults() []fault {
	script := func(name, script string) fault {
		return fault{name: name, inject: func(t *testing.T) { c.sh(t, script) }}
	}
	// replace waits for the victim to be gone, so that no health from before the fault counts.
	replace := func(name, signal, victim string, blow int) fault {
		return fault{name: name, inject: func(t *testing.T) {
			pid := c.sh(t, "echo "+victim)
			c.sh(t, "kill -"+signal+" "+pid)
			c.await(t, "it to end", "! kill -0 "+pid)
			c.blows += blow
		}}
	}
	outage := func(name, begin, end string) fault {
		return fault{name: name, inject: func(t *testing.T) { c.sh(t, begin); c.pause(beyondHang); c.sh(t, end) }}
	}
	return []fault{
		replace("kubelet killed", "KILL", seated, 1),
		replace("kubelet hung", "STOP", seated, 1),
		replace("pod runner killed", "KILL", podRunner, 1),
		replace("standby runner killed", "KILL", systemRunner, 0),
		replace("agent killed", "KILL", "$(systemctl show -P MainPID bootlet)", 0),
		script("kubelet restarted", "systemctl restart kubelet"),
		script("kubelet pod deleted", system+"delete pod -l k8s-app=kubelet"),
		outage("runtime outage", "systemctl stop containerd", "systemctl start containerd"),
		outage("etcd frozen", signalContainer("STOP", "etcd"), signalContainer("CONT", "etcd")),
		{name: "network outage", inject: func(t *testing.T) { c.partition(t); c.pause(beyondHang); c.heal(t) }},
		{name: "control-plane process killed", inject: func(t *testing.T) {
			name := c.component()
			old := c.sh(t, "crictl ps -q --name '^"+name+"$'")
			c.sh(t, signalContainer("KILL", name))
			c.await(t, "a successor", "crictl ps -q --name '^"+name+"$' | grep -qv "+old)
		}},
		{name: "control-plane pod deleted", inject: func(t *testing.T) {
			name := c.component()
			pod := c.sh(t, system+"get pod -o name -l k8s-app="+name)
			c.sh(t, system+"delete --wait=false "+pod)
			c.awaitOutput(t, "it to go", system+"get --ignore-not-found "+pod, "")
		}},
		{name: "bad control-plane edit, undone", inject: func(t *testing.T) {
			name := c.component()
			c.sh(t, addFlag(name, "--no-such-flag"))
			c.await(t, "the new pod to fail", system+"get pods -l k8s-app="+name+" -o jsonpath='{..message}' | grep -q 'unknown flag'")
			c.sh(t, system+"rollout undo ds/"+name)
		}},
		{name: "control-plane rollout", inject: func(t *testing.T) { c.goodEdit(t, c.component()) }},
		{name: "kubelet rollout", inject: func(t *testing.T) { c.goodEdit(t, "kubelet") }},
	}
}
