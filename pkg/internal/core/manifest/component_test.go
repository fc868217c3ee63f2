package manifest

import (
	"slices"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestOwnFlagsAreRenderedForTheVersionsThatHaveThem(t *testing.T) {
	const old, common, recent = "--cloud-provider=external", "--v=2", "--emulation-forward-compatible"
	all := component{Flags: []string{old, common, recent}, TemporaryFlags: []string{old, common, recent}}
	for version, want := range map[string][]string{"1.32.3": {old, common}, "1.34.3": {common, recent}} {
		known, err := versions.FlagsOf(version)
		testutil.NoError(t, err)
		if got := all.withoutUnsupportedFlags(known, names.APIServer); !slices.Equal(got.Flags, want) || !slices.Equal(got.TemporaryFlags, want) {
			t.Errorf("%s gets %+v", version, got)
		}
	}
}

func TestUsersFlagsThatTheVersionLacksAreRefused(t *testing.T) {
	cluster := testCluster(t, func(c *config.Cluster) {
		c.KubernetesVersion = "1.32.3"
		c.APIServer.ExtraArgs = []string{"--v=2", "--cloud_provider=external"}
		c.Scheduler.ExtraArgs = []string{"--feature-gates=AppArmor=true"}
		c.Kubelet.ExtraArgs = []string{"--register-schedulable"}
	})
	_, err := Objects(cluster, nil)
	testutil.NoError(t, err)
	cluster.KubernetesVersion = "1.34.3"
	_, err = Objects(cluster, nil)
	wantError(t, err, "apiServer.extraArgs[1]: kube-apiserver 1.34.3 has no --cloud-provider",
		"scheduler.extraArgs[0]", "kubelet.extraArgs[0]")
}

func TestSettingsThatAClusterHasAlreadyAreNotRefused(t *testing.T) {
	withFlags := func(flags ...string) config.Cluster {
		return testCluster(t, func(c *config.Cluster) { c.Endpoint, c.APIServer.ExtraArgs = "192.0.2.300:6443", flags })
	}
	const old, other = "--service-cluster-ip-range=10.7.0.0/16", "--service-cluster-ip-range=10.8.0.0/16"
	testutil.NoError(t, withFlags("--v=2", old).ValidateNew(withFlags(old), CheckExtraArgs))
	wantError(t, withFlags(other).ValidateNew(withFlags(old), CheckExtraArgs), "network.serviceCIDRs")
	wantError(t, withFlags(old).ValidateNew(config.Cluster{}, CheckExtraArgs), "network.serviceCIDRs", "endpoint")
}
