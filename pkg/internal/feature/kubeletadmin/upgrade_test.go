package kubeletadmin

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func (c *cluster) upgrade(u Upgrade, wait Wait) error {
	u.ReleaseURL = c.site
	return c.Upgrade(c.t.Context(), u, wait)
}

func TestUpgradePinsTheVersionAndItsChecksums(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.editNode("b", func(n *corev1.Node) { n.Status.NodeInfo.Architecture = "s390x" })
	c.editSet(func(set *appsv1.DaemonSet) {
		kubelet := kubeletOf(set)
		kubelet.Image = "registry.test/kubelet:v1.34.1"
		kubelet.Env = append(kubelet.Env,
			corev1.EnvVar{Name: "KUBELET_SHA256_PPC64LE", Value: "stale"}, corev1.EnvVar{Name: "OWN", Value: "kept"})
	})
	u := Upgrade{Version: "1.34.3", Drain: drain.Never, DrainTimeout: time.Minute, Checksums: map[string]string{"arm64": sumOf("given")}}
	expectNoError(t, c.upgrade(u, Wait{Skip: true}))

	s := c.now()
	set := s.daemonSet(names.Kubelet)
	want := []corev1.EnvVar{
		{Name: "KUBELET_VERSION", Value: "1.34.3"}, {Name: "KUBELET_SHA256_AMD64", Value: sumOf("amd64")},
		{Name: "KUBELET_SHA256_ARM64", Value: sumOf("given")}, {Name: "KUBELET_SHA256_S390X", Value: sumOf("s390x")},
		{Name: "OWN", Value: "kept"},
	}
	if kubelet := kubeletOf(set); !reflect.DeepEqual(kubelet.Env[2:], want) || kubelet.Image != pause ||
		set.Annotations[rollout.ChangeCause] != "bootlet kubelet upgrade 1.34.3" {
		t.Errorf("got %s, %v, %v", kubelet.Image, kubelet.Env, set.Annotations)
	}
	if settings := s.cluster.Settings; settings.Drain != drain.Never || settings.DrainTimeout != time.Minute {
		t.Errorf("got %+v", settings)
	}
	u.Drain, u.DrainTimeout = "", 0
	if writes := c.writes(func() { expectNoError(t, c.upgrade(u, Wait{Skip: true})) }); writes != 0 {
		t.Errorf("the same upgrade again makes %d writes", writes)
	}
}

func TestARefusedUpgradeChangesNothing(t *testing.T) {
	for version, want := range map[string]string{
		"1.35.0": "newer than", "1.30.0": "behind", "1.33.1": "purge 1.33.1 --undo", "1.33.9": "--sha256 arm64=HEX",
	} {
		c := newCluster(t, "a")
		c.editNode("a", func(n *corev1.Node) { n.Status.NodeInfo.Architecture = "arm64" })
		expectNoError(t, c.Purge(t.Context(), "1.33.1", Wait{Skip: true}))
		writes := c.writes(func() {
			expectText(t, c.upgrade(Upgrade{Version: version, Drain: drain.Always}, Wait{Skip: true}), version, want)
		})
		if writes > 0 || c.asked > 0 && version != "1.33.9" {
			t.Errorf("%s: %d writes and %d downloads", version, writes, c.asked)
		}
	}
}

func TestAnArchitectureThatNoNodeHasIsOptional(t *testing.T) {
	c := newCluster(t, "a")
	arm64 := func(u Upgrade) string {
		expectNoError(t, c.upgrade(u, Wait{Skip: true}))
		return rollout.EnvValue(kubeletOf(c.now().daemonSet(names.Kubelet)), "KUBELET_SHA256_ARM64")
	}
	if got := arm64(Upgrade{Version: "1.34.3"}); got != sumOf("arm64") {
		t.Errorf("a published checksum: got %q", got)
	}
	if got := arm64(Upgrade{Version: "1.33.9"}); got != "" {
		t.Errorf("another version's checksum stays: %q", got)
	}
	expectText(t, &c.log, "no checksum is pinned for arm64")
	given := arm64(Upgrade{Version: "1.33.9", Checksums: map[string]string{"arm64": sumOf("given")}})
	if arm64(Upgrade{Version: "1.33.9"}) != given {
		t.Error("a failed look-up drops this version's checksum")
	}
}

func TestTheReleaseURLIsTheGivenOneThenTheClusters(t *testing.T) {
	c := newCluster(t, "a")
	if got := testutil.Must(c.releaseURL(t.Context(), c.now(), "")); got != versions.DefaultReleaseURL {
		t.Errorf("an adopted cluster: got %s", got)
	}
	c.add(&corev1.ConfigMap{
		ObjectMeta: meta(names.JoinConfigMap), Data: map[string]string{config.SharedKey: `{"releaseURL":"https://shared.test"}`},
	})
	for given, want := range map[string]string{"": "https://shared.test", "https://given.test": "https://given.test"} {
		if got := testutil.Must(c.releaseURL(t.Context(), c.now(), given)); got != want {
			t.Errorf("given %q: got %s", given, got)
		}
	}
}

func TestAPoolGetsItsOwnDaemonSet(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.joinPool("b", "edge")
	before := c.now().daemonSet(names.Kubelet)
	expectNoError(t, c.play(func() error { return c.upgrade(Upgrade{Version: "1.33.4", Pool: "edge"}, longWait()) },
		c.observe, func() { c.roll("b") }))
	s := c.now()
	pool := s.daemonSet("kubelet-pool-edge")
	own, template := map[string]string{names.AppLabel: pool.Name}, pool.Spec.Template
	if !reflect.DeepEqual([]any{pool.Labels, pool.Spec.Selector.MatchLabels, template.Labels}, []any{own, own, own}) ||
		template.Spec.NodeSelector[names.PoolLabel] != "edge" || template.Spec.Affinity != nil || rollout.VersionOf(pool) != "1.33.4" {
		t.Errorf("got %v", pool)
	}
	if !reflect.DeepEqual(s.daemonSet(names.Kubelet), before) {
		t.Error("the cluster's DaemonSet has changed")
	}
	expectText(t, &c.out, "done on 1 node")
	expectText(t, c.Rollback(t.Context(), "edge", longWait()), "delete ds kubelet-pool-edge")
}

func TestAPoolKeepsTheClustersOwnPlacement(t *testing.T) {
	c := newCluster(t, "a")
	own := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"far"}}
	c.editSet(func(set *appsv1.DaemonSet) {
		term := &requiredTerms(&set.Spec.Template.Spec)[0]
		term.MatchExpressions = append(term.MatchExpressions, own)
		set.Spec.Template.Spec.NodeSelector = map[string]string{names.AdoptedLabel: "true"}
	})
	spec := newPoolDaemonSet(c.now().daemonSet(names.Kubelet), "edge").Spec.Template.Spec
	if got := requiredTerms(&spec)[0].MatchExpressions; !reflect.DeepEqual(got, []corev1.NodeSelectorRequirement{own}) {
		t.Errorf("got %v", got)
	}
	for want, labels := range map[string]map[string]string{
		"selected":    {names.AdoptedLabel: "true", names.PoolLabel: "edge"},
		"not adopted": {names.PoolLabel: "edge"},
		"far away":    {names.AdoptedLabel: "true", names.PoolLabel: "edge", "zone": "far"},
	} {
		node := new(corev1.Node)
		node.Labels = labels
		if selectsNode(&spec, node) != (want == "selected") {
			t.Errorf("a node that is %s is taken for the opposite", want)
		}
	}
}

func TestADryRunGivesACleanManifest(t *testing.T) {
	c := newCluster(t, "a")
	c.editSet(func(set *appsv1.DaemonSet) {
		set.ResourceVersion, set.Annotations = "7", map[string]string{corev1.LastAppliedConfigAnnotation: "hunter2"}
		kubeletOf(set).Env = append(kubeletOf(set).Env, corev1.EnvVar{Name: "HTTPS_PROXY", Value: "http://me:hunter2@proxy.test"})
	})
	var manifest Manifest
	u := Upgrade{Version: "1.34.3", Drain: drain.Never, ReleaseURL: strings.Replace(c.site, "//", "//me:hunter2@", 1)}
	if writes := c.writes(func() { manifest = testutil.Must(c.PlanUpgrade(t.Context(), u)) }); writes > 0 {
		t.Errorf("%d writes", writes)
	}
	text := testutil.Must(yaml.Marshal(manifest))
	for _, unwanted := range []string{"hunter2", "127.0.0.1", "status:", "uid:", "resourceVersion", "creationTimestamp", "last-applied"} {
		if strings.Contains(string(text)+c.log.String(), unwanted) {
			t.Errorf("%s is in\n%s%s", unwanted, text, &c.log)
		}
	}
	var set appsv1.DaemonSet
	expectNoError(t, yaml.UnmarshalStrict(text, &set))
	expectText(t, string(testutil.Must(json.Marshal(set))), `"kind":"DaemonSet"`, `"namespace":"kube-system"`, "1.34.3", sumOf("amd64"))
	expectText(t, &c.log, "HTTPS_PROXY is left out", "drain settings")
}

func TestRollback(t *testing.T) {
	c := newCluster(t, "a")
	rollback := func() error { return c.Rollback(t.Context(), "", longWait()) }
	expectText(t, rollback(), "no earlier revision")
	expectText(t, c.Rollback(t.Context(), "edge", longWait()), "no kubelet version of its own")
	first := c.now().daemonSet(names.Kubelet).Spec.Template
	expectNoError(t, c.upgrade(Upgrade{Version: "1.34.3"}, Wait{Skip: true}))
	c.roll("a")
	expectNoError(t, c.Purge(t.Context(), "1.34.0", longWait()))
	if writes := c.writes(func() { expectText(t, rollback(), "1.34.0 is purged") }); writes > 0 {
		t.Errorf("%d writes", writes)
	}
	expectNoError(t, c.Unpurge(t.Context(), "1.34.0"))
	expectNoError(t, c.play(rollback, c.observe, func() { c.roll("a") }))
	if got := c.now().daemonSet(names.Kubelet).Spec.Template; !reflect.DeepEqual(got, first) {
		t.Errorf("got %v", got)
	}
}
