package rollout

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestARetryKeepsTheHarmOnOneNode(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(seed)
		_ = w.finish()
		w.template = nodestate.Revision{Version: "1.33.1", SHA256: "bad"}
		_ = w.runRandomSteps(80)
		_, _ = w.settle()
		w.configMaps[names.RolloutConfigMap][RetryKey] = "1"
		if err := w.runRandomSteps(80); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestALayerOfCommentsSetsNothing(t *testing.T) {
	for _, text := range []string{"# maxPods: 5\n", "\n", "---\n"} {
		if l := layerOf(text); l.Invalid != "" {
			t.Errorf("%q: %s", text, l.Invalid)
		}
	}
}

func TestAFailureBlocksOtherNodesUntilARetry(t *testing.T) {
	permit := Permit{Change: "c", Parts: []string{"template@bad", "kubelet-cluster@1"}, Stage: Proposed}
	progress := Progress{Change: "c", Version: "1.34.0", Unapplied: permit.Parts[:1]}
	next := Node{Name: "b", Surge: 1, Wanted: permit, Permit: permit, Progress: progress}
	for name, c := range map[string]struct {
		parts []string
		retry string
		want  State
	}{
		"the same change":           {[]string{"template@bad"}, "", StateFailed},
		"after a retry":             {[]string{"template@bad"}, "1", StateTrying},
		"with its config fixed":     {[]string{"template@bad", "kubelet-cluster@0"}, "", StateTrying},
		"what this node has proven": {[]string{"kubelet-cluster@1"}, "", StateTrying},
	} {
		back := Permit{Change: "old"}
		last := FailedChange{Parts: c.parts, Failure: "exited"}
		movedOn := Node{Name: "a", Wanted: back, Permit: back, Progress: Progress{Change: "old", Done: true, LastFailure: last}}
		if got := Plan(Cluster{Settings: Settings{Retry: c.retry}, Nodes: []Node{movedOn, next}})[1]; got.State != c.want {
			t.Errorf("%s: %s (%s)", name, got.State, got.Why)
		}
	}
}
