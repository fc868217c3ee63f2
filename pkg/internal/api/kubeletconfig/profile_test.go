package kubeletconfig

import (
	"strings"
	"testing"
)

func TestAProfileAddsDefaultsThatDoNotContradictTheUsers(t *testing.T) {
	for name, c := range map[string]struct {
		in         Inputs
		has, lacks string
	}{
		"no profile":         {Inputs{}, `"readOnlyPort"`, "systemReserved"},
		"a small host":       {Inputs{Production: true, Memory: 1 << 30}, `"memory":"256Mi"`, "seccompDefault"},
		"a usual host":       {Inputs{Production: true, Memory: 20 << 30}, `"memory":"1024Mi"`, "podPidsLimit"},
		"a large host":       {Inputs{Production: true, Hardened: true, Memory: 1 << 40}, `"memory":"2048Mi"`, "CBC"},
		"own memory":         {Inputs{Production: true, User: []byte(`{"systemReserved":{"memory":"3Gi"}}`)}, `"cpu":"100m"`, "256Mi"},
		"a memory manager":   {Inputs{Production: true, Args: []string{"--reserved-memory=0:memory=1Gi"}}, "shutdownGrace", "systemReserved"},
		"a shorter shutdown": {Inputs{Production: true, User: []byte(`{"shutdownGracePeriod":"5s"}`)}, `"5s"`, "CriticalPods"},
	} {
		built, err := Build(c.in)
		if err != nil || !strings.Contains(string(built), c.has) || strings.Contains(string(built), c.lacks) {
			t.Errorf("%s: got %s (%v)", name, built, err)
		}
	}
}
