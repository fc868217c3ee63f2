package token

import (
	"bytes"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/released"
)

func releasedCluster(t *testing.T) *fake.Clientset {
	t.Helper()
	var objects []runtime.Object
	for _, secret := range released.Objects[corev1.Secret](t, "secrets") {
		objects = append(objects, secret)
	}
	for _, list := range []string{"configmaps", "public-configmaps"} {
		for _, configMap := range released.Objects[corev1.ConfigMap](t, list) {
			objects = append(objects, configMap)
		}
	}
	for _, node := range released.Objects[corev1.Node](t, "nodes") {
		objects = append(objects, node)
	}
	return fake.NewSimpleClientset(objects...)
}

func TestReleasedSettingsForJoins(t *testing.T) {
	settings, err := SharedSettings(t.Context(), releasedCluster(t))
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, released.Object[corev1.ConfigMap](t, "configmaps", names.JoinConfigMap).Data[config.SharedKey], settings)
	if _, err := ReadJoinInfo(t.Context(), releasedCluster(t)); err != nil {
		t.Error(err)
	}
}

func TestReleasedTokens(t *testing.T) {
	listing, err := List(t.Context(), releasedCluster(t), time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	released.ExpectNoLoss(t, released.File(t, "output/token-list.json"), listing)
}

func TestReleasedSealedKeys(t *testing.T) {
	command := string(released.File(t, "control-plane-join.txt"))
	flag := func(name string) string { return regexp.MustCompile(name + `[ =](\S+)`).FindStringSubmatch(command)[1] }
	token, err := Parse(flag("--token"))
	if err != nil {
		t.Fatal(err)
	}
	key, err := ParseKey(flag("--key"))
	if err != nil {
		t.Fatal(err)
	}
	keys, err := FetchKeys(t.Context(), releasedCluster(t), token, key)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(keys.Files["ca.key"], released.File(t, "assets/tls/ca.key")) || keys.Cluster.Name != "released" {
		t.Error("these are not the cluster's keys and settings")
	}
}
