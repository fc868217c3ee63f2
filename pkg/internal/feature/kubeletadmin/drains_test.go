package kubeletadmin

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// withBarePod has one on node b.
func withBarePod(t *testing.T) *cluster {
	c := newCluster(t, "a", "b")
	pod := runningPod("bare", "b")
	pod.Namespace = "shop"
	c.add(pod)
	return c
}

func (c *cluster) upgradeTo(u Upgrade) error {
	u.ReleaseURL = c.site
	return c.Upgrade(c.t.Context(), u, Wait{Skip: true})
}

func (c *cluster) expectBarePodRefusal(run func() error) {
	c.t.Helper()
	var err error
	writes := c.writes(func() { err = run() })
	if writes > 0 || err == nil || !strings.Contains(err.Error(), "pod shop/bare on b has no controller") {
		c.t.Fatalf("%d writes: %v", writes, err)
	}
}

// ruleOfB is the drain rule that the controller uses, once node b has checked its present change.
func (c *cluster) ruleOfB(applied []string) drain.Rule {
	c.deliver("b")
	c.reportProgress("b", rollout.Progress{Unapplied: rollout.Unapplied(c.nodeRollout("b").step.Wanted.Parts, applied)})
	return c.nodeRollout("b").step.Drain
}

func TestAChangeOfMinorIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	c := withBarePod(t)
	c.joinPool("b", "edge")
	c.expectBarePodRefusal(func() error { return c.upgradeTo(Upgrade{Version: "1.33.4"}) })
	c.expectBarePodRefusal(func() error { return c.upgradeTo(Upgrade{Version: "1.33.4", Pool: "edge"}) })
	c.expectBarePodRefusal(func() error { return c.upgradeTo(Upgrade{Version: "1.34.3", Drain: drain.Always}) })
	for _, u := range []Upgrade{{Version: "1.34.3"}, {Version: "1.33.4", Pool: "other"}, {Version: "1.33.4", Drain: drain.Never}} {
		if err := c.upgradeTo(u); err != nil {
			t.Errorf("%+v: %v", u, err)
		}
		c.observe()
	}
	c.roll("a", "b")
	testutil.Must(c, c.setSettings(t.Context(), map[string]string{rollout.DrainKey: drain.Auto}))
	c.expectBarePodRefusal(func() error { return c.Rollback(t.Context(), "", Wait{Skip: true}) })
}

func TestAFlagAllowsItsOwnChangeAndNoLaterOne(t *testing.T) {
	c := withBarePod(t)
	c.Allow.DeleteBarePods = true
	if err := c.upgradeTo(Upgrade{Version: "1.33.4"}); err != nil || !strings.Contains(c.out.String(), "nothing will replace shop/bare") {
		t.Fatal(c.out.String(), err)
	}
	if !c.ruleOfB(nil).DeleteBarePods {
		t.Error("the controller does not hear of the flag")
	}
	c.editSet(func(set *appsv1.DaemonSet) { rollout.PinVersion(set, pause, "1.32.3", nil) })
	if c.ruleOfB(nil).DeleteBarePods {
		t.Error("the flag holds for a later edit")
	}
	testutil.Must(c, c.Retry(t.Context(), Wait{Skip: true}))
	if !c.ruleOfB(nil).DeleteBarePods || len(c.now().cluster.Settings.Overrides) != 1 {
		t.Errorf("after a retry with the flag: %+v", c.now().cluster.Settings)
	}
}

func TestAConfigThatDrainsIsCheckedToo(t *testing.T) {
	c := withBarePod(t)
	file := testutil.Must(ReadConfigFile("-", strings.NewReader("cpuManagerPolicy: static\nreservedSystemCPUs: \"0\"\n")))
	applied := c.nodeRollout("b").step.Wanted.Parts
	c.expectBarePodRefusal(func() error { return c.ApplyConfig(t.Context(), names.ClusterConfigMap, file, Wait{Skip: true}) })
	var text strings.Builder
	if err := testutil.Must(c.DiffConfig(t.Context(), names.ClusterConfigMap, file)).WriteText(&text); err != nil ||
		!strings.Contains(text.String(), "nothing will replace shop/bare") {
		t.Error(text.String(), err)
	}

	c.Allow.DeleteBarePods = true
	testutil.Must(c, c.ApplyConfig(t.Context(), names.ClusterConfigMap, file, Wait{Skip: true}))
	if !c.ruleOfB(applied).DeleteBarePods {
		t.Error("the controller does not hear of the flag of an apply")
	}

	applied, c.Allow.DeleteBarePods = c.nodeRollout("b").step.Wanted.Parts, false
	c.expectBarePodRefusal(func() error { return c.DeleteConfig(t.Context(), names.ClusterConfigMap, Wait{Skip: true}) })
	c.Allow.DeleteBarePods = true
	testutil.Must(c, c.DeleteConfig(t.Context(), names.ClusterConfigMap, Wait{Skip: true}))
	if !c.ruleOfB(applied).DeleteBarePods {
		t.Error("the controller does not hear of the flag of a delete")
	}
}
