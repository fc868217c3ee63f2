package admission

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// signingCluster answers an approval with a "certificate" that names the request.
func signingCluster() (*fake.Clientset, []byte) {
	ca := testutil.Must(pki.NewAuthority("ca", testutil.Must(pki.NewKey()), time.Now(), time.Hour)).Cert
	client := fake.NewSimpleClientset(find("joined"), find("blank"),
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: names.JoinConfigMap},
			Data:       map[string]string{"cluster.json": `{"endpoint":"api.example:443"}`},
		},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-public", Name: "cluster-info"}, Data: map[string]string{
			"kubeconfig": `clusters: [{name: "", cluster: {certificate-authority-data: ` + base64.StdEncoding.EncodeToString(ca) + `}}]`,
		}})
	client.PrependReactor("update", "certificatesigningrequests", func(action clienttesting.Action) (bool, runtime.Object, error) {
		request := action.(clienttesting.UpdateAction).GetObject().(*certificatesv1.CertificateSigningRequest)
		if hasCondition(request, certificatesv1.CertificateApproved) {
			request.Status.Certificate = []byte(request.Name)
		}
		return false, nil, nil
	})
	return client, ca
}

func TestCredentials(t *testing.T) {
	client, ca := signingCluster()
	for name, replace := range map[string]bool{"new": false, "blank": false, "joined": true} {
		got := testutil.Must(clientcmd.RESTConfigFromKubeConfig(testutil.Must(IssueNodeKubeconfig(t.Context(), client, name, replace))))
		if got.Host != "https://api.example:443" || string(got.CAData) != string(ca) ||
			string(got.CertData) != "node-"+testutil.Must(Fingerprint(got.KeyData)) {
			t.Errorf("%s: got %s with the certificate %s", name, got.Host, got.CertData)
		}
	}
	if _, err := IssueNodeKubeconfig(t.Context(), client, "joined", false); err == nil || !strings.Contains(err.Error(), "--replace") {
		t.Errorf("a claimed name: %v", err)
	}
	client.PrependReactor("get", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("away") })
	if _, err := IssueNodeKubeconfig(t.Context(), client, "joined", false); err == nil {
		t.Error("a failed query counts as a free name")
	}
}

func TestThePolicyIsSetEvenWhereItsConfigMapIsGone(t *testing.T) {
	client, _ := signingCluster()
	if got := testutil.Must(ReadPolicy(t.Context(), client)); got != config.AdmitManual {
		t.Errorf("none is %s", got)
	}
	for _, policy := range config.Admissions() {
		if err := SetPolicy(t.Context(), client, policy); err != nil || testutil.Must(ReadPolicy(t.Context(), client)) != policy {
			t.Errorf("%s is not in force: %v", policy, err)
		}
	}
	if SetPolicy(t.Context(), fake.NewSimpleClientset(), config.AdmitManual) == nil {
		t.Error("a policy was set where nothing enforces it")
	}
}
