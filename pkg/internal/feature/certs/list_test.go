package certs

import (
	"slices"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestCertificatesAreFoundAmongOtherFiles(t *testing.T) {
	cert, key, err := certutil.GenerateSelfSignedCertKey("cp", nil, nil)
	testutil.NoError(t, err)
	kubeconfig := func(user clientcmdapi.AuthInfo) []byte {
		return testutil.Must(kube.Kubeconfig("cluster", "user", &clientcmdapi.Cluster{}, &user))
	}
	node := nodestate.Node{Root: t.TempDir()}
	wanted := map[string][]byte{
		nodestate.CAFile: cert, inPKI("etcd/peer.crt"): cert, inPKI("external-etcd/client.crt"): cert, inPKI("\xff.crt"): cert,
		nodestate.KubeletClientCert: slices.Concat(key, cert),
		nodestate.AdminKubeconfig:   kubeconfig(clientcmdapi.AuthInfo{ClientCertificateData: cert}),
	}
	others := map[string][]byte{
		inPKI("empty.crt"): nil, inPKI("ca.key"): key, nodestate.KubeletPKIDir + "/kubelet-client-first.pem": cert,
		nodestate.KubernetesDir + "/damaged.conf": []byte("{"),
		nodestate.KubeletKubeconfig:               kubeconfig(clientcmdapi.AuthInfo{ClientCertificate: "elsewhere.pem"}),
	}
	for _, files := range []map[string][]byte{wanted, others} {
		for path, content := range files {
			testutil.NoError(t, fsutil.WriteFile(node.Path(path), content, 0o600))
		}
	}
	got := List(node)
	for path := range wanted {
		i := slices.IndexFunc(got, func(c report.Certificate) bool { return c.Path == strings.ToValidUTF8(path, "?") })
		if len(got) != len(wanted) || i < 0 || !got[i].NotAfter.Equal(pki.Certificates(cert)[0].NotAfter) {
			t.Fatalf("want %q among %d, got %v", path, len(wanted), got)
		}
	}
}
