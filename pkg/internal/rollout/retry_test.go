package rollout

import (
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/revision"
)

func TestARetryKeepsTheHarmOnOneNode(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(seed)
		_ = w.finish()
		w.template = revision.Revision{Version: "1.33.1", SHA256: "bad"}
		_ = w.stir(80)
		_, _ = w.settle()
		w.configMaps[names.RolloutConfigMap][RetryKey] = "1"
		if err := w.stir(80); err != nil {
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
