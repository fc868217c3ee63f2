package kubeletadmin

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestDiffShowsWhatTheKubeletWouldUse(t *testing.T) {
	const oneSignal = "evictionHard: {memory.available: 1Gi}"
	for name, test := range map[string]struct {
		before, text, arg string
		// lacksDefaults is for a node whose revision an earlier bootlet made.
		lacksDefaults bool
		want          string
	}{
		"one signal": {text: oneSignal, want: "  evictionHard.memory.available: 100Mi -> 1Gi\n"},
		"a signal that is turned off": {
			before: oneSignal, text: "evictionHard: {nodefs.available: 0%}",
			want: "  evictionHard.memory.available: 1Gi -> 100Mi\n  evictionHard.nodefs.available: 10% -> 0%\n",
		},
		"defaults that are declined": {
			text: "{mergeDefaultEvictionSettings: false, evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%}}",
			want: "  evictionHard.imagefs.available: 15% -> (unset)\n  evictionHard.imagefs.inodesFree: 5% -> (unset)\n" +
				"  mergeDefaultEvictionSettings: (unset) -> false\n",
		},
		"defaults that come back": {
			before: "evictionHard: {memory.available: 1Gi, nodefs.available: 1%, nodefs.inodesFree: 1%, imagefs.available: 1%}", lacksDefaults: true,
			text: "{maxPods: 9, evictionHard: {memory.available: 1Gi, nodefs.available: 1%, nodefs.inodesFree: 1%, imagefs.available: 1%}}",
			want: "  evictionHard.imagefs.inodesFree: (unset) -> 5%\n  maxPods: 110 -> 9\n",
		},
		"a list": {
			text: "enforceNodeAllocatable: [kube-reserved]", want: `  enforceNodeAllocatable: ["pods"] -> ["pods","kube-reserved"]` + "\n",
		},
		"a flag that wins": {text: "maxPods: 9", arg: "--max-pods=50", want: "  maxPods: 110 -> 9 (no effect: --max-pods overrides it)\n"},
		"a flag for one signal": {
			text: "evictionHard: {memory.available: 1Gi, nodefs.available: 1%}", arg: "--eviction-hard=memory.available<2Gi",
			want: "  evictionHard.memory.available: 100Mi -> 1Gi (no effect: --eviction-hard overrides it)\n" +
				"  evictionHard.nodefs.available: 10% -> 1%\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a")
			c.annotate("a", names.BaseConfigAnnotation, map[string]int{"maxPods": 110})
			c.annotate("a", names.RolloutAnnotation, map[string]bool{"hasDefaults": !test.lacksDefaults})
			c.editSet(func(set *appsv1.DaemonSet) { set.Spec.Template.Spec.Containers[0].Args = strings.Fields(test.arg) })
			if test.before != "" {
				c.add(&corev1.ConfigMap{ObjectMeta: meta(names.ClusterConfigMap), Data: map[string]string{"config.yaml": test.before}})
			}
			var text strings.Builder
			expectNoError(t, testutil.Must(c.DiffConfig(t.Context(), names.ClusterConfigMap, configFile(test.text))).WriteText(&text))
			if _, got, _ := strings.Cut(text.String(), "with no drain\n"); got != test.want {
				t.Errorf("got\n%swant\n%s", &text, test.want)
			}
		})
	}
}

func TestAFieldThatANodesKubeletLacksIsRefused(t *testing.T) {
	c := newCluster(t, "a")
	c.editSet(func(set *appsv1.DaemonSet) {
		rollout.PinVersion(set, pause, "1.32.3", nil)
	})
	c.roll("a")
	file := configFile("mergeDefaultEvictionSettings: true")
	const want = "mergeDefaultEvictionSettings: kubelet 1.32.3 has no such field, which is new in 1.33"
	if writes := c.writes(func() {
		_, err := c.DiffConfig(t.Context(), names.ClusterConfigMap, file)
		expectText(t, err, "node a", want)
		expectText(t, c.ApplyConfig(t.Context(), names.ClusterConfigMap, file, Wait{Skip: true}), want)
	}); writes > 0 {
		t.Errorf("%d writes", writes)
	}
}
