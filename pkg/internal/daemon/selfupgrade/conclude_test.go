package selfupgrade

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestAProxyThatWorksGoesBackLast(t *testing.T) {
	proxy, agent := daemon{name: nodestate.ProxyUnit}, daemon{name: nodestate.AgentUnit}
	for name, c := range map[string]struct {
		left []daemon
		e    observation
		want []daemon
	}{
		"others are left":     {[]daemon{proxy, agent}, observation{}, []daemon{agent}},
		"a kubelet starts":    {[]daemon{proxy}, observation{firstProblem: "starting"}, nil},
		"all else is healthy": {[]daemon{proxy}, observation{}, []daemon{proxy}},
		"it does not work":    {[]daemon{proxy, agent}, observation{apiProblem: "refused", firstProblem: "silent"}, []daemon{proxy, agent}},
		"the agent is left":   {[]daemon{agent}, observation{firstProblem: "silent"}, []daemon{agent}},
	} {
		if got := nextToRollBack(c.left, c.e); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
