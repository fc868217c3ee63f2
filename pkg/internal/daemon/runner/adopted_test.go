package runner

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

func TestAnAdoptedKubeletKeepsItsOwnFlags(t *testing.T) {
	own := nodestate.HostKubelet{Flags: []string{"--node-ip=192.0.2.10", "--v=1"}}
	r := runner{settings: nodestate.Settings{Name: "cp", Adoption: &nodestate.Adoption{HostKubelet: own}}}
	got := kubeletFlags(r.settings, nodestate.Revision{Args: r.withHostFlags([]string{"--v=2"})})
	want := []string{
		"--node-ip=192.0.2.10", "--v=1", "--v=2", "--config=" + configFile, "--lock-file=" + lockFile, "--node-labels=bootlet.io/adopted=true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
