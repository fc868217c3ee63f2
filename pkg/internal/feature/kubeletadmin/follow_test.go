package kubeletadmin

import (
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

func (c *cluster) followUpgrade(steps ...func()) error {
	c.t.Helper()
	// The fake API counts no generations.
	edited := func() { c.editSet(func(set *appsv1.DaemonSet) { set.Generation++ }) }
	return c.play(func() error { return c.upgrade(Upgrade{Version: "1.34.3"}, longWait()) }, append([]func(){edited}, steps...)...)
}

func (c *cluster) fail(node, words string) {
	c.deliver(node)
	c.reportProgress(node, rollout.Progress{Unapplied: c.nodeRollout(node).step.Wanted.Parts, Failure: words})
}

func TestFollowingEndsOnlyWithTheNewPodReadyAndAlone(t *testing.T) {
	c := newCluster(t, "a", "b", "dead")
	c.kill("dead")
	down := false
	c.api.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return down, nil, errors.New("connection refused")
	})
	expectNoError(t, c.followUpgrade(
		c.observe, func() { c.roll("a") }, func() { down = true }, func() {}, func() { down = false; c.deliver("b") },
		func() { c.reportProgress("b", rollout.Progress{}) }, func() { c.pass("b") }, func() { c.makeReady("b") }, func() { c.retireOld("b") },
	))
	want := `a: Waiting for its new pod
b: Waiting for its new pod
dead: Away: its kubelet has stopped reporting
a: Done
! cannot read the cluster: connection refused; trying again
b: Checking: waits for its pod to fetch and check the kubelet
b: Trying
b: Finishing: waits for its pod to be Ready
b: Done
`
	if c.log.String() != want {
		t.Errorf("got\n%s", &c.log)
	}
	expectText(t, &c.out, "done on 2 nodes", "return: dead")
}

func TestAFailureGivesTheLogTailAndTheFix(t *testing.T) {
	c := newCluster(t, "a", "b")
	err := c.followUpgrade(func() { c.fail("b", "it exited:\n\x1b[2Junknown flag") })
	expectText(t, err, "failed on b\nit exited:\n [2Junknown flag\n", "'bootlet kubelet rollback'", "'bootlet kubelet retry'")
}

func TestTheFailureOfAnEarlierTemplateIsNotThisOnes(t *testing.T) {
	c := newCluster(t, "a")
	expectNoError(t, c.upgrade(Upgrade{Version: "1.34.1"}, Wait{Skip: true}))
	c.fail("a", "it exited")
	expectNoError(t, c.followUpgrade(c.observe, func() { c.roll("a") }))
}

func TestAnUpgradeThatIsSupersededFails(t *testing.T) {
	c := newCluster(t, "a")
	pinAnother := func() { c.editSet(func(set *appsv1.DaemonSet) { rollout.PinVersion(set, pause, "1.34.0", nil) }) }
	expectText(t, c.followUpgrade(pinAnother), "someone has since")
}

func TestFollowingSaysWhatBlocksEveryNode(t *testing.T) {
	c := newCluster(t, "a")
	expectNoError(t, c.SetPaused(t.Context(), true))
	c.deletePod(names.Controller)
	expectNoError(t, c.upgrade(Upgrade{Version: "1.34.3"}, Wait{Skip: true}))
	c.log.Reset()
	c.deliver("a")
	_, err := c.Status(t.Context(), Wait{Timeout: time.Nanosecond})
	expectText(t, err, "timed out", "a: Waiting for the controller", "status --wait")
	expectText(t, &c.log, "rollouts are paused", "no bootlet-controller pod is running")
}

func TestStatus(t *testing.T) {
	c := newCluster(t, "a", "b", "c", "d")
	c.editSet(func(set *appsv1.DaemonSet) {
		set.Spec.Template.Spec.NodeSelector = map[string]string{names.AdoptedLabel: "true"}
	})
	for _, node := range []string{"a", "b", "c"} {
		c.editNode(node, func(n *corev1.Node) { n.Labels = map[string]string{names.AdoptedLabel: "true"} })
	}
	expectNoError(t, c.upgrade(Upgrade{Version: "1.34.3"}, Wait{Skip: true}))
	expectNoError(t, c.SetPaused(t.Context(), true))
	c.roll("a")
	c.annotate("a", names.StatusAnnotation, report.Node{Kubelet: report.Kubelet{
		Seat: report.ByPod, Version: "1.34.3", FallbackVersion: "1.34.3", PreviousVersion: "1.34.0",
	}})
	c.fail("b", "it exited:\nno cgroups")
	c.deletePod(c.nodeRollout("c").step.Pod.Name)

	status, err := c.Status(t.Context(), Wait{Skip: true})
	expectText(t, err, "failed on b")
	var text strings.Builder
	expectNoError(t, status.WriteText(&text))
	want := `NODE  DAEMONSET  RUNNING  WANTED  FALLBACK  PREVIOUS  STATE
a     kubelet    1.34.3   1.34.3  1.34.3    1.34.0    Done
b     kubelet    1.34.0   1.34.3  -         -         Failed: it exited: no cgroups
c     kubelet    1.34.0   1.34.3  -         -         Waiting for a pod of DaemonSet kubelet
d     -          1.34.0   -       -         -         Unmanaged: no kubelet DaemonSet selects it
! rollouts are paused: 'bootlet kubelet resume' lets them continue
`
	if text.String() != want || !status.Paused {
		t.Errorf("got\n%s", &text)
	}
}

func TestRetryReplacesOnlyThePodsThatAreStuck(t *testing.T) {
	c := newCluster(t, "crashed", "fine", "quarantined", "running")
	expectNoError(t, c.SetPaused(t.Context(), false))
	c.editPod("crashed", func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "no kubelet"},
		}
	})
	c.fail("running", "it hung")
	c.fail("quarantined", "it hung")
	c.annotate("quarantined", names.StatusAnnotation,
		report.Node{Kubelet: report.Kubelet{Quarantined: []string{c.nodeRollout("quarantined").step.Pod.Name}}})
	expectNoError(t, c.play(func() error { return c.Retry(t.Context(), longWait()) }, func() {
		for node, kept := range map[string]bool{"crashed": false, "fine": true, "quarantined": false, "running": true} {
			if has := c.nodeRollout(node).step.Pod != nil; has != kept {
				t.Errorf("%s has its pod: %t", node, has)
			}
		}
		c.roll("fine", "running")
	}, func() { c.roll("crashed", "quarantined") }))

	first := c.now().cluster.Settings.Retry
	expectNoError(t, c.Retry(t.Context(), Wait{Skip: true}))
	data := findByName(c.now().objects.ConfigMaps, names.RolloutConfigMap).Data
	if data[rollout.RetryKey] == first || data[rollout.PausedKey] != "false" {
		t.Errorf("after %q: got %v", first, data)
	}
}

func TestPurge(t *testing.T) {
	c := newCluster(t, "a", "dead")
	purge := func() error { return c.Purge(t.Context(), "1.34.0", longWait()) }
	if writes := c.writes(func() { expectText(t, purge(), "DaemonSet kubelet wants it", "node a runs it") }); writes > 0 {
		t.Errorf("%d writes", writes)
	}
	expectNoError(t, c.upgrade(Upgrade{Version: "1.34.3"}, Wait{Skip: true}))
	expectText(t, purge(), "node a runs it")
	c.roll("a")
	c.kill("dead")
	c.annotate("dead", names.StatusAnnotation,
		report.Node{Kubelet: report.Kubelet{Seat: report.ByPod, Version: "1.34.0", FallbackVersion: "1.34.0"}})
	c.annotate("a", names.StatusAnnotation,
		report.Node{Kubelet: report.Kubelet{Seat: report.ByPod, Version: "1.34.3", PreviousVersion: "1.34.0"}})
	expectNoError(t, c.Purge(t.Context(), "1.33.1", longWait()))
	expectNoError(t, c.play(purge, func() {}, func() { c.pass("a") }))
	expectNoError(t, purge())
	expectText(t, &c.out, "return: dead")
	expectText(t, c.now().cluster.Settings.Purged, "[1.33.1 1.34.0]")
	expectNoError(t, c.Unpurge(t.Context(), "1.33.1"))
	expectText(t, c.now().cluster.Settings.Purged, "[1.34.0]")
}
