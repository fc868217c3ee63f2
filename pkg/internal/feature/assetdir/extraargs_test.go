package assetdir

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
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
			volumes := []config.Volume{{Name: "audit", HostPath: host, MountPath: "/audit"}}
			c.APIServer = config.Component{ExtraArgs: []string{flag}, ExtraVolumes: volumes}
		})
		err := CheckFiles(cluster, InstalledFrom(assets, cluster))
		if want != "" {
			wantError(t, err, "apiServer.extraArgs[0]", want)
		} else if err != nil {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
