package token

import (
	"context"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	sealedField                = "sealed"
	makeAnotherForControlPlane = "make a token with 'bootlet token create --control-plane' on a control-plane node"
)

// keysName returns the name of the Secret with a token's sealed keys, which is also that of its Role and RoleBinding.
func keysName(id string) string { return "bootlet-keys-" + id }

// DeleteKeys deletes the keys that were sealed for any token.
func DeleteKeys(ctx context.Context, client kubernetes.Interface) error {
	secrets := client.CoreV1().Secrets(names.Namespace)
	list, err := secrets.List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeOpaque)})
	if err != nil {
		return err
	}
	for _, secret := range list.Items {
		if strings.HasPrefix(secret.Name, keysName("")) && secret.Data[sealedField] != nil {
			err = errors.Join(err, kube.IgnoreNotFound(secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{})))
		}
	}
	return err
}

// publishSealedKeys stores the sealed keys in a Secret that only this token may read.
// The objects are owned by the token's Secret, so that Kubernetes deletes them with it.
func publishSealedKeys(ctx context.Context, client kubernetes.Interface, id string, owner *corev1.Secret, sealed []byte) error {
	meta := metav1.ObjectMeta{
		Name:            keysName(id),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: owner.Name, UID: owner.UID}},
	}
	secret := &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: map[string][]byte{sealedField: sealed}}
	if _, err := client.CoreV1().Secrets(names.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return err
	}
	role := &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{meta.Name}, Verbs: []string{"get"}},
	}}
	if _, err := client.RbacV1().Roles(names.Namespace).Create(ctx, role, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err := client.RbacV1().RoleBindings(names.Namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: bootstrapapi.BootstrapUserPrefix + id}},
	}, metav1.CreateOptions{})
	return err
}

// FetchKeys downloads and decrypts the keys that were sealed for a token. An error that a retry cannot fix is marked by wait.Permanent.
func FetchKeys(ctx context.Context, asToken kubernetes.Interface, t Token, key Key) (Keys, error) {
	secret, err := asToken.CoreV1().Secrets(names.Namespace).Get(ctx, keysName(t.ID), metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return Keys{}, explainForbidden(ctx, asToken, t, err)
	case apierrors.IsNotFound(err):
		return Keys{}, wait.Permanent(hint.Errorf("the keys that were sealed for token %s have been deleted", t.ID).
			Fix(makeAnotherForControlPlane))
	case err != nil:
		return Keys{}, fmt.Errorf("cannot fetch the control plane's keys: %w", err)
	}
	keys, err := key.open(secret.Data[sealedField], t.ID)
	if err != nil {
		return Keys{}, wait.Permanent(err)
	}
	return keys, nil
}

// explainForbidden returns the error for a token that may not read its keys.
// It is permanent only if the token lacks the control-plane group: otherwise the API server may not have seen the new RoleBinding yet.
func explainForbidden(ctx context.Context, asToken kubernetes.Interface, t Token, forbidden error) error {
	self, err := asToken.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil && !ScopeOf(self.Status.UserInfo.Groups).ControlPlane {
		return wait.Permanent(hint.Errorf("token %s is not a control-plane token", t.ID).Fix(makeAnotherForControlPlane))
	}
	return fmt.Errorf("token %s may not read the control plane's keys yet: %w", t.ID, forbidden)
}
