package upgrade

import (
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestChanges(t *testing.T) {
	for _, test := range []struct {
		edit edit
		want string
		etcd bool
	}{
		{edit: func(*config.Cluster) {}},
		{edit: func(c *config.Cluster) { c.Etcd.ExtraArgs = []string{"--log-level=warn"} }, etcd: true},
		{edit: func(c *config.Cluster) { c.KubeProxy.Config = []byte(`{"mode":"nftables"}`) }, want: "ConfigMap/kube-proxy DaemonSet/kube-proxy"},
		{
			edit: func(c *config.Cluster) {
				newer(c)
				c.ExtraSANs, c.Admission = []string{"a.example.com"}, config.AdmitManual
			},
			want: "DaemonSet/kube-apiserver DaemonSet/kube-controller-manager DaemonSet/kube-scheduler DaemonSet/kube-proxy " +
				"DaemonSet/bootlet-controller ConfigMap/bootlet-admission ConfigMap/bootlet-join DaemonSet/kubelet",
		},
		{
			edit: func(c *config.Cluster) { c.ImageRepository, c.Network.DNSDomain = "mirror.example.com", "other.local" }, etcd: true,
			want: "DaemonSet/kube-apiserver DaemonSet/kube-controller-manager DaemonSet/kube-scheduler DaemonSet/kube-proxy " +
				"ConfigMap/coredns Deployment/coredns DaemonSet/bootlet-controller ConfigMap/bootlet-join DaemonSet/kubelet",
		},
	} {
		var got []string
		for _, change := range testutil.Must(Changes(testCluster(), testCluster(test.edit))) {
			got = append(got, change.Kind+"/"+change.Name)
		}
		if etcd := testutil.Must(EtcdChanges(testCluster(), testCluster(test.edit))); strings.Join(got, " ") != test.want || etcd != test.etcd {
			t.Errorf("got %v and etcd %v, want %s and %v", got, etcd, test.want, test.etcd)
		}
	}
	otherRepository := func(c *config.Cluster) { c.ImageRepository = "other.example.com" }
	if testutil.Must(EtcdChanges(testCluster(byFlags), testCluster(byFlags, otherRepository))) {
		t.Error("an external etcd changes")
	}
}

func TestChangesNeitherAddNorRemoveObjects(t *testing.T) {
	with, without := testCluster(), testCluster(func(c *config.Cluster) { c.CoreDNS.Disabled = true })
	for _, pair := range [][2]config.Cluster{{with, without}, {without, with}} {
		if changes := testutil.Must(Changes(pair[0], pair[1])); len(changes) != 1 || changes[0].Name != names.JoinConfigMap {
			t.Errorf("got %v", changes)
		}
	}
}
