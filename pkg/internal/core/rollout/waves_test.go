package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bootlet/bootlet/manifests"
	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// upgradeInWaves gives a patch release to a cluster with a new cluster's maxSurge, in which each trial takes one period.
// It returns how many nodes were on trial in each period.
func upgradeInWaves(t *testing.T, nodes int, drainRule string) (waves []int) {
	t.Helper()
	w := newWorld(0)
	manifest := testutil.Must(manifests.Read("kubelet.yaml"))
	w.maxSurge = intstr.Parse(string(regexp.MustCompile(`maxSurge: (\S+)`).FindSubmatch(manifest)[1]))
	w.surge = testutil.Must(intstr.GetScaledValueFromIntOrPercent(&w.maxSurge, nodes, true))
	w.configMaps[names.RolloutConfigMap], w.nodes = map[string]string{DrainKey: drainRule}, nil
	for i := range nodes {
		w.nodes = append(w.nodes, &worldNode{name: fmt.Sprintf("n%03d", i), controlPlane: i < 3, checkpoint: w.template})
	}
	testutil.NoError(t, w.finish())

	w.template = nodestate.Revision{Version: "1.33.1", SHA256: "patch"}
	for {
		// The DaemonSet controller keeps at most maxSurge new pods that are not Ready. Their permits take no time.
		old := slices.DeleteFunc(slices.Clone(w.nodes), func(n *worldNode) bool { return n.checkpoint.SHA256 == "patch" })
		if len(old) == 0 {
			return waves
		}
		surged := old[:min(len(old), w.surge)]
		for _, n := range surged {
			w.deliver(n)
		}
		for calm := 0; calm < 4; calm++ {
			for _, n := range w.nodes {
				if n.trial == "" {
					w.act(n)
				}
			}
			if slices.ContainsFunc(w.control(), func(s Step) bool { return s.State == StateDraining }) {
				calm = 0
			}
		}
		onTrial := slices.DeleteFunc(surged, func(n *worldNode) bool { return n.trial == "" })
		if len(onTrial) == 0 {
			t.Fatalf("the rollout stops after %v", waves)
		}
		for _, n := range onTrial {
			w.act(n)
		}
		waves = append(waves, len(onTrial))
	}
}

func TestAPatchUpgradeOf200NodesTakesAtMost12TrialPeriods(t *testing.T) {
	waves := upgradeInWaves(t, 200, drain.Auto)
	t.Logf("%d periods: %v", len(waves), waves)
	if len(waves) > 12 || !slices.Equal(waves[:6], []int{1, 2, 4, 8, 16, 32}) || slices.Max(waves) > 50 {
		t.Errorf("the waves are %v", waves)
	}
}

func TestDrainsTakeOneNodeAtATime(t *testing.T) {
	if waves := upgradeInWaves(t, 20, drain.Always); len(waves) != 20 {
		t.Errorf("the waves are %v", waves)
	}
}
