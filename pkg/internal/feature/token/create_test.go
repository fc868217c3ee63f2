package token

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func noon() time.Time { return time.Date(2030, 1, 10, 12, 0, 0, 0, time.UTC) }

func newCA() pki.Pair {
	return testutil.Must(pki.NewAuthority("ca", testutil.Must(pki.NewKey()), noon(), time.Hour)).Pair
}

func configMap(namespace, name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data}
}

func controlPlaneNode(name, address string, ready corev1.ConditionStatus) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{names.ControlPlaneLabel: ""}},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}, {Type: corev1.NodeInternalIP, Address: address}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
		},
	}
}

func fakeCluster(ca pki.Pair, endpoint string, more ...runtime.Object) *fake.Clientset {
	return fake.NewSimpleClientset(append(more,
		configMap("kube-system", names.JoinConfigMap, map[string]string{"cluster.json": fmt.Sprintf(`{"endpoint":%q}`, endpoint)}),
		configMap("kube-public", "cluster-info", map[string]string{
			"kubeconfig": `clusters: [{name: "", cluster: {certificate-authority-data: ` + base64.StdEncoding.EncodeToString(ca.Cert) + `}}]`,
		}),
	)...)
}

func fail(client *fake.Clientset, verb, resource string, err error) {
	client.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
}

// leftovers counts what tokens have put into a cluster.
func leftovers(t *testing.T, client *fake.Clientset) int {
	all := metav1.ListOptions{}
	return len(testutil.Must(client.CoreV1().Secrets("").List(t.Context(), all)).Items) +
		len(testutil.Must(readHistory(t.Context(), client))) +
		len(testutil.Must(client.RbacV1().Roles("").List(t.Context(), all)).Items) +
		len(testutil.Must(client.RbacV1().RoleBindings("").List(t.Context(), all)).Items)
}

func TestCreate(t *testing.T) {
	ca := newCA()
	worker := controlPlaneNode("w", "192.0.2.9", "True")
	worker.Labels = nil
	client := fakeCluster(ca, "", controlPlaneNode("a", "192.0.2.1", "Unknown"), controlPlaneNode("b", "2001:db8::2", "True"), worker,
		configMap("kube-public", names.TokensConfigMap, map[string]string{"oldold": "2030-01-03T11:00:00Z", "recent": "2030-01-03T13:00:00Z"}))
	got := testutil.Must(Create(t.Context(), client, Options{TTL: time.Hour, Node: "w.example"}, noon()))
	made := testutil.Must(Parse(got.Token))
	public, _ := pem.Decode(testutil.Must(pki.PublicKey(ca.Key)))
	want := fmt.Sprintf("bootlet join '[2001:db8::2]:6443,192.0.2.1:6443' --token %s --ca-hash sha256:%x --node-name w.example",
		got.Token, sha256.Sum256(public.Bytes))
	if got.Command != want {
		t.Errorf("got  %s\nwant %s", got.Command, want)
	}
	secret := testutil.Must(client.CoreV1().Secrets("kube-system").Get(t.Context(), "bootstrap-token-"+made.ID, metav1.GetOptions{}))
	if secret.Type != "bootstrap.kubernetes.io/token" || !maps.EqualFunc(secret.Data, map[string]string{
		"token-id": made.ID, "token-secret": made.Secret, "expiration": "2030-01-10T13:00:00Z", "usage-bootstrap-authentication": "true",
		"usage-bootstrap-signing": "true", "auth-extra-groups": "system:bootstrappers:bootlet:node:w:example",
	}, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("got a %s with %s", secret.Type, secret.Data)
	}
	history := testutil.Must(readHistory(t.Context(), client))
	if !maps.Equal(history, map[string]string{made.ID: "2030-01-10T13:00:00Z", "recent": "2030-01-03T13:00:00Z"}) {
		t.Errorf("the history is %v", history)
	}
}

func TestTheEndpointIsTheOnlyServer(t *testing.T) {
	for endpoint, word := range map[string]string{"api.example:443": "api.example:443", "a'b c:1": `'a'\''b c:1'`} {
		client := fakeCluster(newCA(), endpoint, controlPlaneNode("a", "192.0.2.1", "True"))
		got := testutil.Must(Create(t.Context(), client, Options{TTL: time.Hour}, noon()))
		if !strings.HasPrefix(got.Command, "bootlet join "+word+" --token") {
			t.Errorf("got %s", got.Command)
		}
	}
}

func TestAFailedCreateLeavesNothing(t *testing.T) {
	ca := newCA()
	failing := func(verb, resource string) *fake.Clientset {
		client := fakeCluster(ca, "api:1")
		fail(client, verb, resource, errors.New("away"))
		return client
	}
	for want, client := range map[string]*fake.Clientset{
		"kubeadm":                      fake.NewSimpleClientset(),
		"holds no CA":                  fakeCluster(pki.Pair{}, "api:1"),
		"no control-plane node":        fakeCluster(ca, ""),
		"another cluster":              fakeCluster(newCA(), "api:1"),
		"cannot record":                failing("patch", "configmaps"),
		"cannot store the sealed keys": failing("create", "rolebindings"),
	} {
		_, err := Create(t.Context(), client, Options{TTL: time.Hour, ControlPlane: true, Keys: keysOf(ca)}, noon())
		wantError(t, err, want)
		if n := leftovers(t, client); n > 0 {
			t.Errorf("%s: %d things stay", want, n)
		}
	}
}

func TestListShowsEveryTokenAndNoSecret(t *testing.T) {
	foreign := Options{Description: "two\nlines"}.secret(Token{"others", "0123456789abcdef"}, noon())
	foreign.Namespace = "kube-system"
	delete(foreign.Data, "expiration")
	ca := newCA()
	client := fakeCluster(ca, "api:1", foreign)
	options := Options{TTL: time.Hour, Node: "a.b", ControlPlane: true, Keys: keysOf(ca)}
	made := testutil.Must(Parse(testutil.Must(Create(t.Context(), client, options, noon())).Token))
	for now, expires := range map[time.Time]string{noon(): "2030-01-10T13:00:00Z", noon().Add(time.Hour): "expired"} {
		var text strings.Builder
		_ = testutil.Must(List(t.Context(), client, now)).WriteText(&text)
		var rows []string
		for line := range strings.Lines(text.String()) {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
		if len(rows) != 3 || !slices.Contains(rows, `others never worker any "two\nlines"`) ||
			!slices.Contains(rows, made.ID+" "+expires+" control-plane a.b -") {
			t.Errorf("got\n%s", &text)
		}
	}
}

func TestDelete(t *testing.T) {
	ca := newCA()
	client := fakeCluster(ca, "api:1")
	options := Options{TTL: time.Hour, ControlPlane: true, Keys: keysOf(ca)}
	id := testutil.Must(ParseID(testutil.Must(Create(t.Context(), client, options, noon())).Token))
	var deleted []string
	note := func(id string) { deleted = append(deleted, id) }
	wantError(t, Delete(t.Context(), client, []string{id, "nosuch"}, note), "no token nosuch")
	if n := leftovers(t, client); n != 5 {
		t.Errorf("%d of 5 things stay", n)
	}
	fail(client, "delete", "roles", errors.New("away"))
	wantError(t, Delete(t.Context(), client, []string{id}, note), "again")
	client.ReactionChain = client.ReactionChain[1:]
	if err := Delete(t.Context(), client, []string{id, id}, note); err != nil || leftovers(t, client) > 0 ||
		!slices.Equal(deleted, []string{id}) {
		t.Errorf("%v: deleted %v, and %d things stay", err, deleted, leftovers(t, client))
	}
}
