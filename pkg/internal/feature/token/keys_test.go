package token

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

func keysOf(ca pki.Pair) Keys {
	return Keys{Cluster: config.Cluster{Name: "plain-to-see"}, Files: map[string][]byte{"ca.crt": ca.Cert, "ca.key": ca.Key}}
}

func TestReadKeysTakesAuthoritiesAndNoLeaves(t *testing.T) {
	dir := fstest.MapFS{}
	want := strings.Fields("ca.crt ca.key encryption.yaml external-etcd/client.key front-proxy-ca.crt front-proxy-ca.key sa.key")
	for _, path := range append(strings.Fields("apiserver.key etcd/ca.crt external-etcd/.half-written"), want...) {
		dir[path] = &fstest.MapFile{}
	}
	keys := testutil.Must(ReadKeys(dir, config.Cluster{Etcd: config.Etcd{External: &config.ExternalEtcd{}}}))
	if got := slices.Sorted(maps.Keys(keys.Files)); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	_, err := ReadKeys(dir, config.Cluster{})
	wantError(t, err, "etcd/ca.key")
}

func wantPermanent(t *testing.T, err error, part string, permanent bool) {
	t.Helper()
	wantError(t, err, part)
	if wait.IsPermanent(err) != permanent {
		t.Errorf("%v: being permanent should be %t", err, permanent)
	}
}

func TestKeysReachOnlyTheirTokenAndKey(t *testing.T) {
	ca, get := newCA(), metav1.GetOptions{}
	client := fakeCluster(ca, "api:1")
	invitation := testutil.Must(Create(t.Context(), client, Options{TTL: time.Hour, ControlPlane: true, Keys: keysOf(ca)}, noon()))
	made, key := testutil.Must(Parse(invitation.Token)), testutil.Must(ParseKey(invitation.Key))
	if !strings.HasSuffix(invitation.Command, " --control-plane --key "+key.Hex()) {
		t.Errorf("got %s", invitation.Command)
	}
	if got := testutil.Must(FetchKeys(t.Context(), client, made, key)); !reflect.DeepEqual(got, keysOf(ca)) {
		t.Error("the keys changed on their way")
	}
	_, err := FetchKeys(t.Context(), client, made, newKey())
	wantPermanent(t, err, "key is wrong", true)

	secret := testutil.Must(client.CoreV1().Secrets("kube-system").Get(t.Context(), keysName(made.ID), get))
	role := testutil.Must(client.RbacV1().Roles("kube-system").Get(t.Context(), secret.Name, get))
	binding := testutil.Must(client.RbacV1().RoleBindings("kube-system").Get(t.Context(), secret.Name, get))
	if bytes.Contains(secret.Data[sealedField], []byte("plain-to-see")) || !slices.Equal(role.Rules[0].ResourceNames, []string{secret.Name}) ||
		binding.RoleRef.Name != role.Name || len(binding.Subjects) != 1 || binding.Subjects[0].Name != "system:bootstrap:"+made.ID {
		t.Errorf("others may read the keys: %v, %v", role, binding)
	}
	for _, object := range []metav1.Object{secret, role, binding} {
		if owners := object.GetOwnerReferences(); len(owners) != 1 || owners[0].Name != "bootstrap-token-"+made.ID {
			t.Errorf("the %T is owned by %v", object, owners)
		}
	}
	_, err = key.open(secret.Data[sealedField], "others")
	wantError(t, err, "key is wrong")
}

func TestOnlyErrorsThatARetryCannotFixArePermanent(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("secrets"), "x", errors.New("no"))
	for want, c := range map[string]struct {
		err       error
		scope     Scope
		permanent bool
	}{
		"not a control-plane token": {forbidden, Scope{}, true},
		"yet":                       {forbidden, Scope{ControlPlane: true}, false},
		"have been deleted":         {apierrors.NewNotFound(corev1.Resource("secrets"), "x"), Scope{}, true},
		"away":                      {errors.New("away"), Scope{}, false},
	} {
		client := fake.NewSimpleClientset()
		fail(client, "get", "secrets", c.err)
		client.PrependReactor("create", "selfsubjectreviews", func(clienttesting.Action) (bool, runtime.Object, error) {
			review := &authenticationv1.SelfSubjectReview{}
			review.Status.UserInfo.Groups = c.scope.Groups()
			return true, review, nil
		})
		_, err := FetchKeys(t.Context(), client, Token{ID: "abc123"}, newKey())
		wantPermanent(t, err, want, c.permanent)
	}
}

func TestSealedFilesStayInTheirDirectoryAndFitASecret(t *testing.T) {
	key := newKey()
	for _, path := range []string{"../admin.conf", "/etc/x", "", ".", "etcd/../ca.key"} {
		_, err := key.open(testutil.Must(key.seal(Keys{Files: map[string][]byte{path: nil}}, "abc123")), "abc123")
		wantError(t, err, "not a file below")
	}
	_, err := key.seal(Keys{Files: map[string][]byte{"big": make([]byte, 1<<20)}}, "abc123")
	wantError(t, err, "1 MiB")
}
