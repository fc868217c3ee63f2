package selfupgrade

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestAProxyThatWorksGoesBackLast(t *testing.T) {
	proxy, agent := role{name: nodestate.ProxyUnit}, role{name: nodestate.AgentUnit}
	for name, c := range map[string]struct {
		left []role
		e    evidence
		want []role
	}{
		"others are left":   {[]role{proxy, agent}, evidence{}, []role{agent}},
		"a kubelet starts":  {[]role{proxy}, evidence{lack: "starting"}, nil},
		"all else is well":  {[]role{proxy}, evidence{}, []role{proxy}},
		"it does not work":  {[]role{proxy, agent}, evidence{offline: "refused", lack: "silent"}, []role{proxy, agent}},
		"the agent is left": {[]role{agent}, evidence{lack: "silent"}, []role{agent}},
	} {
		if got := dueBack(c.left, c.e); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
