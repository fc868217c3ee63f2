package operation

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/core/drain"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAnUpgradeListsTheDrainsOfEachRollout(t *testing.T) {
	always := rollout.DrainRule{When: rollout.DrainAlways}
	for name, c := range map[string]struct {
		upgrade Upgrade
		// want has the drained nodes of each rollout. The kubelet of w-2 is a minor behind, and w-3 cannot be drained.
		want []string
	}{
		"two minors":           {Upgrade{Version: "1.35.0"}, []string{"w-1 w-2", "w-1 w-2"}},
		"a patch":              {Upgrade{Version: "1.33.5"}, []string{"w-2"}},
		"a patch, always":      {Upgrade{Version: "1.33.5", DrainRule: always}, []string{"w-1 w-2"}},
		"no change, always":    {Upgrade{Version: "1.33.4", DrainRule: always}, []string{"w-2"}},
		"a flag":               {Upgrade{Config: fileWith("kubelet: {extraArgs: [--v=4]}")}, []string{""}},
		"a flag, always":       {Upgrade{Config: fileWith("kubelet: {extraArgs: [--v=4]}"), DrainRule: always}, []string{"w-1 w-2"}},
		"a static CPU manager": {Upgrade{Config: fileWith("kubelet: {extraArgs: [--reserved-cpus=1]}")}, []string{"w-1"}},
	} {
		facts := factsOf("1.33.4", "cp-1", "w-1", "w-2", "w-3")
		facts.DrainRule.When = rollout.DrainAuto
		facts.Nodes[1].RolloutCanDrain, facts.Nodes[1].KubeletConfig = true, json.RawMessage(`{"cpuManagerPolicy": "static"}`)
		facts.Nodes[2].RolloutCanDrain, facts.Nodes[2].Kubelet = true, "1.32.3"
		plan, err := Plan(Job{Upgrade: &c.upgrade}, facts)
		var got []string
		for _, step := range plan.Steps {
			if step.Action == RollKubelets {
				got = append(got, strings.Join(Status{Steps: []Step{step}}.DrainedNodes(), " "))
			}
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: drains %q, want %q: %v", name, got, c.want, err)
		}
	}
}

func TestALargePlanCountsThePodsThatItDoesNotName(t *testing.T) {
	facts := factsOf("1.34.3", "w-1", "w-2")
	pods := drain.PodNames{Count: maxPodNames + 5, Names: slices.Repeat([]string{"shop/cache"}, maxPodNames+5)}
	facts.Drains = map[string]drain.Plan{"w-1": {EmptyDirPods: pods}, "w-2": {EmptyDirPods: pods}}
	op := Operation{Status: testutil.Must(Plan(Job{Reboot: &Reboot{Allow: drain.Allow{DeleteEmptyDirData: true}}}, facts))}
	var out strings.Builder
	text := testutil.Must(&out, op.WriteText(&out)).String()
	if strings.Count(text, "shop/cache") != maxPodNames || !strings.Contains(text, " and 5 more\n") ||
		!strings.Contains(text, fmt.Sprintf("data of %d pods\n", pods.Count)) {
		t.Error(text)
	}
}

func TestAControllerThatKnowsNoDrainRuleIsGivenNoDrain(t *testing.T) {
	for _, job := range []Job{{Upgrade: &Upgrade{Version: "1.34.3"}}, {Reboot: &Reboot{AllowDowntime: true}}} {
		op := Operation{Spec: Spec{Job: job}, Status: testutil.Must(Plan(job, factsOf("1.33.4", "cp-1")))}
		if err := op.CheckController(); err != nil {
			t.Error(err)
		}
		op.Status.PlanVersion = 0
		if err := op.CheckController(); !errors.Is(err, ErrOldController) {
			t.Error(err)
		}
	}
	if err := (&Operation{Spec: Spec{Job: Job{Bootlet: &Bootlet{}}}}).CheckController(); err != nil {
		t.Error(err)
	}
}
