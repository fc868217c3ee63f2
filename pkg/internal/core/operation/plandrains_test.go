package operation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAnUpgradeListsTheDrainsOfEachRollout(t *testing.T) {
	always := drain.Rule{When: drain.Always}
	for name, c := range map[string]struct {
		upgrade v1alpha1.Upgrade
		// want has the drained nodes of each rollout. The kubelet of w-2 is a minor behind, and w-3 cannot be drained.
		want []string
	}{
		"two minors":           {v1alpha1.Upgrade{Version: "1.35.0"}, []string{"w-1 w-2", "w-1 w-2"}},
		"a patch":              {v1alpha1.Upgrade{Version: "1.33.5"}, []string{"w-2"}},
		"a patch, always":      {v1alpha1.Upgrade{Version: "1.33.5", Rule: always}, []string{"w-1 w-2"}},
		"no change, always":    {v1alpha1.Upgrade{Version: "1.33.4", Rule: always}, []string{"w-2"}},
		"a flag":               {v1alpha1.Upgrade{Config: fileWith("kubelet: {extraArgs: [--v=4]}")}, []string{""}},
		"a flag, always":       {v1alpha1.Upgrade{Config: fileWith("kubelet: {extraArgs: [--v=4]}"), Rule: always}, []string{"w-1 w-2"}},
		"a static CPU manager": {v1alpha1.Upgrade{Config: fileWith("kubelet: {extraArgs: [--reserved-cpus=1]}")}, []string{"w-1"}},
	} {
		cluster := clusterOf("1.33.4", "cp-1", "w-1", "w-2", "w-3")
		cluster.DrainRule.When = drain.Auto
		cluster.Nodes[1].RolloutCanDrain, cluster.Nodes[1].KubeletConfig = true, json.RawMessage(`{"cpuManagerPolicy": "static"}`)
		cluster.Nodes[2].RolloutCanDrain, cluster.Nodes[2].Kubelet = true, "1.32.3"
		plan, err := Plan(v1alpha1.Job{Upgrade: &c.upgrade}, cluster)
		var got []string
		for _, step := range plan.Steps {
			if step.Action == v1alpha1.RollKubelets {
				got = append(got, strings.Join(v1alpha1.Status{Steps: []v1alpha1.Step{step}}.DrainedNodes(), " "))
			}
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: drains %q, want %q: %v", name, got, c.want, err)
		}
	}
}

func TestALargePlanCountsThePodsThatItDoesNotName(t *testing.T) {
	cluster := clusterOf("1.34.3", "w-1", "w-2")
	pods := drain.PodNames{Count: maxPodNames + 5, Names: slices.Repeat([]string{"shop/cache"}, maxPodNames+5)}
	cluster.Drains = map[string]drain.Plan{"w-1": {EmptyDirPods: pods}, "w-2": {EmptyDirPods: pods}}
	job := v1alpha1.Job{Reboot: &v1alpha1.Reboot{Allow: drain.Allow{DeleteEmptyDirData: true}}}
	op := v1alpha1.Operation{Status: testutil.Must(Plan(job, cluster))}
	var out strings.Builder
	text := testutil.Must(&out, op.WriteText(&out)).String()
	if strings.Count(text, "shop/cache") != maxPodNames || !strings.Contains(text, " and 5 more\n") ||
		!strings.Contains(text, fmt.Sprintf("data of %d pods\n", pods.Count)) {
		t.Error(text)
	}
}

func TestAControllerThatKnowsNoDrainRuleIsGivenNoDrain(t *testing.T) {
	for _, job := range []v1alpha1.Job{{Upgrade: &v1alpha1.Upgrade{Version: "1.34.3"}}, {Reboot: &v1alpha1.Reboot{AllowDowntime: true}}} {
		op := v1alpha1.Operation{Spec: v1alpha1.Spec{Job: job}, Status: testutil.Must(Plan(job, clusterOf("1.33.4", "cp-1")))}
		if err := CheckController(&op); err != nil {
			t.Error(err)
		}
		op.Status.PlanVersion = 0
		if err := CheckController(&op); !errors.Is(err, ErrOldController) {
			t.Error(err)
		}
	}
	if err := CheckController(&v1alpha1.Operation{Spec: v1alpha1.Spec{Job: v1alpha1.Job{Bootlet: &v1alpha1.Bootlet{}}}}); err != nil {
		t.Error(err)
	}
}
