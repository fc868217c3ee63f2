package upgrade

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestTheFirstHalfKeepsTheOldFlagsThatTheNewProgramTakes(t *testing.T) {
	const gone, kept = "--feature-gates=ElasticIndexedJob=true,SidecarContainers=true", "--feature-gates=SidecarContainers=true"
	for _, c := range []struct{ old, next, want string }{
		{"", "", "--emulated-version=kube=1.33"},
		{"--v=2", "--v=4", "--v=2 --emulated-version=kube=1.33"},
		{"--emulated-version=1.32 --v=2", "", "--v=2 --emulated-version=kube=1.32"},
		{gone, "--v=4", "--emulated-version=kube=1.33"},
		{gone, kept, kept + " --emulated-version=kube=1.33"},
	} {
		applied, next := config.Cluster{KubernetesVersion: "1.33.4"}, config.Cluster{KubernetesVersion: "1.34.3"}
		applied.APIServer.ExtraArgs, next.APIServer.ExtraArgs = strings.Fields(c.old), strings.Fields(c.next)
		half := testutil.Must(FirstHalf(applied, next))
		if got := strings.Join(half.APIServer.ExtraArgs, " "); got != c.want || !IsFirstHalf(half, applied) || IsFirstHalf(next, applied) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
