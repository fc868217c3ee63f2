package join

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
)

func clusterInfo(kubeconfig []byte) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"kubeconfig": string(kubeconfig)}}
}

func TestOnlyThePinnedCAIsTrusted(t *testing.T) {
	authority := func() (pemText []byte, pin string) {
		key, _ := pki.NewKey()
		ca, err := pki.NewAuthority("ca", key, time.Now(), time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		certificate, _ := ca.Certificate()
		return ca.Cert, token.Pin(certificate)
	}
	own, pin := authority()
	foreign, _ := authority()
	info := func(cas ...[]byte) []byte {
		data := base64.StdEncoding.EncodeToString(slices.Concat(cas...))
		return fmt.Appendf(nil, "clusters: [{name: '', cluster: {certificate-authority-data: %s}}]", data)
	}
	if got, err := pinnedCA(clusterInfo(info(foreign, own)), pin); err != nil || !bytes.Equal(got, own) {
		t.Errorf("beside a foreign CA: %v\n%s", err, got)
	}
	for _, bad := range [][]byte{info(foreign), info(), []byte("{")} {
		if _, err := pinnedCA(clusterInfo(bad), pin); err == nil {
			t.Errorf("%s is trusted", bad)
		}
	}
}

func TestServersAsPeoplePasteThem(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:6443", "https://api.example.com:443/": "api.example.com:443",
		"2001:db8::1, [2001:db8::2]:8443": "[2001:db8::1]:6443 [2001:db8::2]:8443", "": "", "a:b": "", "host:6443/path": "",
	} {
		if got, err := ParseServers(text); strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestLabelsThatAWorkerMayGiveItself(t *testing.T) {
	for key, allowed := range map[string]bool{
		"zone": true, "example.com/a": true, "notkubernetes.io/a": true, "topology.kubernetes.io/zone": true, "node.kubernetes.io/a": true,
		"node-role.kubernetes.io/worker": false, "k8s.io/a": false, names.PoolLabel: false,
	} {
		if problems := refusedLabels(map[string]string{key: ""}); (len(problems) == 0) != allowed {
			t.Errorf("%s: %v", key, problems)
		}
	}
}
