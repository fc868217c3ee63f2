package runner

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/node"
	"github.com/bootlet/bootlet/pkg/internal/revision"
)

func TestAnAdoptedKubeletKeepsItsOwnFlags(t *testing.T) {
	own := node.HostKubelet{Flags: []string{"--node-ip=192.0.2.10", "--v=1"}}
	r := runner{settings: node.Settings{Name: "cp", Adoption: &node.Adoption{HostKubelet: own}}}
	got := flags(r.settings, revision.Revision{Args: r.withHostFlags([]string{"--v=2"})})
	want := []string{"--node-ip=192.0.2.10", "--v=1", "--v=2", "--config=" + configFile, "--lock-file=" + lockFile, "--node-labels=bootlet.io/adopted=true"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
