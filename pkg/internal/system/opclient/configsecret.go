package opclient

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// A Cluster file's flags may hold secrets, and etcd holds only Secrets encrypted. So an Operation names a Secret of
// ConfigNamespace, which has the file under ConfigKey. Only there may the controller read every Secret.
const (
	ConfigNamespace = "bootlet-operations"
	ConfigKey       = "cluster.yaml"
)

// ErrConfigSecret is wrapped by the errors for a Secret that is missing or malformed, which a retry does not fix.
var ErrConfigSecret = errors.New("upgrade.configSecret") //nolint:gochecknoglobals // a sentinel

// WithConfig returns the Job with the file of its Secret as Config, and a digest that changes with that Secret.
// A Job that names no Secret is returned as it is.
func (c Client) WithConfig(ctx context.Context, job v1alpha1.Job) (resolved v1alpha1.Job, digest string, err error) {
	if job.Upgrade == nil || job.Upgrade.ConfigSecret == "" {
		return job, "", nil
	}
	u := *job.Upgrade
	which := "Secret " + ConfigNamespace + "/" + u.ConfigSecret
	secret, err := c.core.Secrets(ConfigNamespace).Get(ctx, u.ConfigSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return job, "", hint.Errorf("%w: there is no %s", ErrConfigSecret, which).
			Fix("create it before the Operation, with the Cluster file as %s", ConfigKey)
	} else if err != nil {
		return job, "", err
	}
	file := secret.Data[ConfigKey]
	if len(file) == 0 {
		return job, "", hint.Errorf("%w: %s has no %s", ErrConfigSecret, which, ConfigKey).Fix("put the Cluster file under that key")
	}
	if u.Config, err = strictyaml.DecodeText(ConfigKey, file); err != nil {
		return job, "", fmt.Errorf("%w: %s: %w", ErrConfigSecret, which, err)
	}
	// The key is known only to the Secret's readers, so nobody else can test guesses against the digest.
	mac := hmac.New(sha256.New, []byte(secret.UID))
	mac.Write(file)
	u.ConfigSecret = ""
	job.Upgrade = &u
	return job, hex.EncodeToString(mac.Sum(nil)), nil
}

// createWithConfig creates an Operation whose Config goes into a Secret. Kubernetes deletes that with the Operation.
func (c Client) createWithConfig(ctx context.Context, op *v1alpha1.Operation) error {
	u := *op.Spec.Upgrade
	name := op.GenerateName + strings.ToLower(rand.Text()[:10])
	if err := c.createSecret(ctx, metav1.ObjectMeta{Name: name}, u.Config); apierrors.IsNotFound(err) {
		return fmt.Errorf("%w\n%w", err, operation.ErrOldController)
	} else if err != nil {
		return err
	}
	u.Config, u.ConfigSecret = nil, name
	op.Spec.Upgrade = &u
	// The cleanup ignores an interrupt, which would otherwise leave the Secret with no owner.
	cleanup := context.WithoutCancel(ctx)
	if err := c.create(ctx, op); err != nil {
		return errors.Join(err, c.core.Secrets(ConfigNamespace).Delete(cleanup, name, metav1.DeleteOptions{}))
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": asOwner(op)}})
	if err == nil {
		_, err = c.core.Secrets(ConfigNamespace).Patch(cleanup, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return hint.Errorf("the Operation %s is made, but does not own its Secret %s/%s: %w", op.Name, ConfigNamespace, name, err).
			Fix("delete that Secret once the Operation is over")
	}
	return nil
}

// MoveConfigToSecret moves a Cluster file that is stored in an Operation to a Secret, and deletes kubectl's last-applied copy.
func (c Client) MoveConfigToSecret(ctx context.Context, op *v1alpha1.Operation) error {
	if op.Spec.Upgrade == nil || len(op.Spec.Upgrade.Config) == 0 {
		return nil
	}
	name := "operation-" + string(op.UID)
	err := c.createSecret(ctx, metav1.ObjectMeta{Name: name, OwnerReferences: asOwner(op)}, op.Spec.Upgrade.Config)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": op.UID, "annotations": map[string]any{corev1.LastAppliedConfigAnnotation: nil}},
		"spec":     map[string]any{"upgrade": map[string]any{"config": nil, "configSecret": name}},
	})
	if err != nil {
		return err
	}
	return c.rest.Patch(types.MergePatchType).Resource(v1alpha1.OperationsResource).Name(op.Name).Body(patch).Do(ctx).Error()
}

// Settings reads the cluster's settings.
func (c Client) Settings(ctx context.Context) (operation.Settings, error) {
	secret, err := c.core.Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return operation.Settings{}, hint.Errorf("this cluster has no settings of bootlet's: %w", err).
			Fix("an adopted cluster's are kubeadm's; in any other, run 'bootlet recover' on a control-plane node")
	} else if err != nil {
		return operation.Settings{}, err
	}
	return operation.SettingsOf(secret)
}

// Changes lists what an Upgrade with its Config changes in the cluster's settings, with the flags' values that a status leaves out.
func (c Client) Changes(ctx context.Context, u v1alpha1.Upgrade) ([]string, error) {
	settings, err := c.Settings(ctx)
	if err != nil {
		return nil, err
	}
	goal, err := operation.TargetSettings(u, settings.Applied)
	if err != nil {
		return nil, err
	}
	return upgrade.Diff(settings.Applied, goal), nil
}

// asOwner returns the owner references of an object that is deleted with the Operation.
func asOwner(o *v1alpha1.Operation) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: "Operation", Name: o.Name, UID: o.UID}}
}

func (c Client) createSecret(ctx context.Context, meta metav1.ObjectMeta, file []byte) error {
	secret := &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: map[string][]byte{ConfigKey: file}}
	_, err := c.core.Secrets(ConfigNamespace).Create(ctx, secret, metav1.CreateOptions{})
	return err
}
