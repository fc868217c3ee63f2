package assetdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestAFlagThatNamesAMissingFileIsRefused(t *testing.T) {
	host, elsewhere, assets := t.TempDir(), t.TempDir(), t.TempDir()
	write(t, host, "policy.yaml", nil)
	write(t, elsewhere, "policy.yaml", nil)
	write(t, assets, "tls/oidc.crt", nil)
	testutil.NoError(t, os.Symlink(filepath.Join(elsewhere, "policy.yaml"), filepath.Join(host, "link.yaml")))
	for flag, want := range map[string]string{
		"--audit-policy-file=/audit/policy.yaml":                "",
		"--audit-log-path=/audit/new.log":                       "",
		"--oidc-ca-file=/etc/kubernetes/pki/oidc.crt":           "",
		"--oidc-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt": "",
		"--oidc-ca-file=/etc/kubernetes/pki/no-such-file.crt":   "/etc/kubernetes/pki/no-such-file.crt does not exist",
		"--audit-policy-file=/audit/polcy.yaml":                 host + "/polcy.yaml does not exist",
		"--audit-policy-file=/audit":                            "is a directory",
		"--audit-policy-file=/audit/link.yaml":                  "which the pod cannot see",
	} {
		cluster := testCluster(t, func(c *config.Cluster) {
			c.APIServer = config.Component{ExtraArgs: []string{flag}, ExtraVolumes: []config.Volume{{Name: "audit", HostPath: host, MountPath: "/audit"}}}
		})
		if err := CheckFiles(cluster, InstalledFrom(assets, cluster)); want != "" {
			wantError(t, err, "apiServer.extraArgs[0]", want)
		} else if err != nil {
			t.Errorf("%s: %v", flag, err)
		}
	}
}

func TestSettingsThatAClusterHasAlreadyAreNotRefused(t *testing.T) {
	withFlags := func(flags ...string) config.Cluster {
		return testCluster(t, func(c *config.Cluster) { c.Endpoint, c.APIServer.ExtraArgs = "192.0.2.300:6443", flags })
	}
	const old, other = "--service-cluster-ip-range=10.7.0.0/16", "--service-cluster-ip-range=10.8.0.0/16"
	testutil.NoError(t, withFlags("--v=2", old).ValidateNew(withFlags(old), manifest.CheckExtraArgs))
	wantError(t, withFlags(other).ValidateNew(withFlags(old), manifest.CheckExtraArgs), "network.serviceCIDRs")
	wantError(t, withFlags(old).ValidateNew(config.Cluster{}, manifest.CheckExtraArgs), "network.serviceCIDRs", "endpoint")
}
