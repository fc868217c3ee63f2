package token

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Delete removes tokens with their sealed keys, and calls deleted for each.
// If an ID is unknown, it deletes nothing: the ID may be mistyped, and the intended token would stay valid.
func Delete(ctx context.Context, client kubernetes.Interface, ids []string, deleted func(id string)) error {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	history, err := readHistory(ctx, client)
	if err != nil {
		return err
	}
	var unknown []string
	for _, id := range ids {
		_, err := client.CoreV1().Secrets(names.Namespace).Get(ctx, bootstraputil.BootstrapTokenSecretName(id), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot read token %s: %w", id, err)
		}
		if _, recorded := history[id]; err != nil && !recorded {
			unknown = append(unknown, id)
		}
	}
	if len(unknown) > 0 {
		return hint.Errorf("the cluster has no token %s, so nothing was deleted", strings.Join(unknown, " or ")).
			Fix("'bootlet token list' shows the IDs")
	}
	for _, id := range ids {
		if err := deleteToken(ctx, client, id); err != nil {
			return hint.Errorf("cannot delete token %s: %w", id, err).Fix("run the same command again")
		}
		deleted(id)
	}
	return nil
}

// deleteToken deletes all objects of one token. Its entry in the expiry history goes last, so that a second run still knows the ID.
func deleteToken(ctx context.Context, client kubernetes.Interface, id string) error {
	secrets, rbac := client.CoreV1().Secrets(names.Namespace), client.RbacV1()
	for _, object := range []struct {
		name   string
		delete func(context.Context, string, metav1.DeleteOptions) error
	}{
		{bootstraputil.BootstrapTokenSecretName(id), secrets.Delete},
		{keysName(id), secrets.Delete},
		{keysName(id), rbac.RoleBindings(names.Namespace).Delete},
		{keysName(id), rbac.Roles(names.Namespace).Delete},
	} {
		if err := kube.IgnoreNotFound(object.delete(ctx, object.name, metav1.DeleteOptions{})); err != nil {
			return err
		}
	}
	return kube.IgnoreNotFound(kube.PatchConfigMap(ctx, client, metav1.NamespacePublic, names.TokensConfigMap, map[string]*string{id: nil}))
}
