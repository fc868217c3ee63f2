//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// The names of the activities.
const (
	aKubeletRollout      = "a kubelet rollout"
	aControlPlaneRollout = "a control-plane rollout"
	anUpgrade            = "an upgrade"
	aRollback            = "a rollback"
	aKeyRotation         = "a key rotation"
	aJoin                = "a join"
	aRecovery            = "a recovery"
	aHarmfulChange       = "a harmful change"
	aBadKubelet          = "a kubelet that cannot start"
	aBadControlPlane     = "a control-plane component that cannot start"
)

// earlierPatch is the version from which a batch upgrades.
const earlierPatch = "1.34.0"

// activity is something that an administrator does. Some are faults in themselves, and during the others a hit comes.
type activity struct {
	// start begins it, and returns what waits for its end.
	start func(t *testing.T, c *chaos, fault plannedFault) (finish func())
	// lasts is about how long it takes on four nodes. The hit comes at a random point of that time.
	lasts                         time.Duration
	downloads, replacesSystemPods bool
}

// activityNamed returns the zero activity for "".
func activityNamed(name string) activity {
	return map[string]activity{
		aKubeletRollout:      {start: startKubeletRollout, lasts: 40 * time.Second},
		aControlPlaneRollout: {start: startControlPlaneRollout, lasts: 20 * time.Second},
		anUpgrade:            operation("upgrade "+lab.DefaultVersion(), 150*time.Second),
		aRollback:            operation("operation rollback", 120*time.Second),
		aKeyRotation:         operation("certs rotate-keys", 150*time.Second),
		aJoin:                {start: startJoin, lasts: 10 * time.Second, downloads: true, replacesSystemPods: true},
		aRecovery:            {start: startRecovery, lasts: 15 * time.Second, replacesSystemPods: true},
		aHarmfulChange:       {start: makeHarmfulChange, replacesSystemPods: true},
		aBadKubelet:          {start: makeBadKubelet},
		aBadControlPlane:     {start: makeBadControlPlane},
	}[name]
}

// harmlessFlag returns a flag that no command of the batch has had.
func (c *chaos) harmlessFlag() string {
	c.edits++
	return fmt.Sprintf("--vmodule=none%d=1", c.edits)
}

func startKubeletRollout(t *testing.T, c *chaos, _ plannedFault) func() {
	c.Sh(t, framework.SetKubeletArg(c.harmlessFlag()))
	return func() {}
}

func startControlPlaneRollout(t *testing.T, c *chaos, _ plannedFault) func() {
	c.Sh(t, framework.AddFlag(c.randomComponent(), c.harmlessFlag()))
	return func() {}
}

// operation returns the activity of a command that starts an Operation. That must succeed with no retry.
func operation(command string, lasts time.Duration) activity {
	return activity{lasts: lasts, downloads: true, replacesSystemPods: true, start: func(t *testing.T, c *chaos, _ plannedFault) func() {
		c.Sh(t, "bootlet "+command+" --no-wait")
		return func() {
			var phase string
			err := lab.PollEvery(t.Context(), "the Operation to end", 3*framework.WaitTimeout(), time.Second, func(context.Context) (err error) {
				if phase, err = c.Try(t, framework.GetOperationPhase); err == nil && phase != "Succeeded" && phase != "Failed" {
					return fmt.Errorf("it is %s", phase)
				}
				return err
			})
			if phase != "Succeeded" {
				t.Fatalf("%v\n%s", err, c.Run(t, "bootlet operation status").Output())
			}
		}
	}}
}

// startJoin removes a node, resets it, and begins to join it again in its old role.
func startJoin(t *testing.T, c *chaos, fault plannedFault) func() {
	n, role := c.all[*fault.Joiner], ""
	if slices.Contains(c.servers, n) {
		role = "--control-plane"
	}
	c.Sh(t, "bootlet node remove --yes "+n.Name)
	n.Sh(t, "bootlet reset --yes")
	return c.startCommand(t, n, c.JoinCommand(t, role))
}

// startRecovery deletes the control plane's DaemonSets, and begins to recover them on the node that is hit, if that is a server.
func startRecovery(t *testing.T, c *chaos, fault plannedFault) func() {
	c.Sh(t, "kubectl -n kube-system delete ds "+strings.Join(framework.ControlPlaneComponents(), " "))
	n := c.all[fault.Hits[0].Node]
	if !slices.Contains(c.servers, n) {
		n = c.Node
	}
	return c.startCommand(t, n, "bootlet recover --yes")
}

// startCommand runs a command in the background. A hit may end it, so the returned function then runs it once more.
func (c *chaos) startCommand(t *testing.T, n *framework.Node, command string) (finish func()) {
	ended := make(chan error, 1)
	go func() { ended <- n.Exec(t.Context(), "", command).Err }()
	return func() {
		if err := <-ended; err != nil {
			t.Logf("running it again, after: %v", err)
			c.reruns++
			n.Sh(t, command)
		}
	}
}

// makeHarmfulChange makes a change from the table of harmful changes, waits for its rejection, and takes the edit back.
func makeHarmfulChange(t *testing.T, c *chaos, _ plannedFault) func() {
	table := slices.Concat(harmToKubelets(), harmToAPIServers(), harmToLeaders(), harmToAddons())
	// The scheduler's changes name a file that exists on one node only.
	table = slices.DeleteFunc(table, func(harm harmfulChange) bool { return harm.component == scheduler })
	harm := table[c.random.IntN(len(table))]
	t.Log(harm.title())
	expectRejected(t, c.fleet(), harm)
	return func() {
		c.WaitFor(t, "the edit to be taken back", harm.revert())
		// A rejected pod that is still stopping would count as a restart in the next fault.
		c.WaitForCoreDNS(t)
	}
}

func makeBadKubelet(t *testing.T, c *chaos, _ plannedFault) func() {
	c.fleet().ExpectRolloutStalls(t, framework.SetKubeletArg("--image-gc-high-threshold=200"), "imageGCHighThresholdPercent")
	return func() { c.Sh(t, framework.UndoKubelet) }
}

func makeBadControlPlane(t *testing.T, c *chaos, _ plannedFault) func() {
	name := c.randomComponent()
	c.Sh(t, framework.AddFlag(name, "--no-such-flag"))
	c.WaitFor(t, "the new pod to fail",
		"kubectl -n kube-system get pods -l k8s-app="+name+" -o jsonpath='{..message}' | grep -q 'unknown flag'")
	return func() { c.Sh(t, "kubectl -n kube-system rollout undo ds/"+name) }
}
