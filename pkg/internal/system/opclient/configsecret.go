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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// A Cluster file's flags may hold secrets, and etcd holds only Secrets encrypted. So an Operation names a Secret of
// ConfigNamespace, which has the file under ConfigKey. The controller may read no other namespace's Secrets at large.
const (
	ConfigNamespace = "bootlet-operations"
	ConfigKey       = "cluster.yaml"
)

// ErrConfigSecret is wrapped by the errors of a Secret that asking again does not cure.
var ErrConfigSecret = errors.New("upgrade.configSecret") //nolint:gochecknoglobals // a sentinel

// WithConfig returns the Job with the file of its Secret as Config, and a digest that changes with that Secret.
// A Job that names no Secret is returned as it is.
func (c Client) WithConfig(ctx context.Context, job v1alpha1.Job) (resolved v1alpha1.Job, digest string, err error) {
	if job.Upgrade == nil || job.Upgrade.ConfigSecret == "" {
		return job, "", nil
	}
	u := *job.Upgrade
	which := "Secret " + ConfigNamespace + "/" + u.ConfigSecret
	secret, err := readSecret(ctx, c.secrets("GET").Name(u.ConfigSecret))
	if apierrors.IsNotFound(err) {
		return job, "", fmt.Errorf("%w: there is no %s\ncreate it before the Operation, with the Cluster file as %s", ErrConfigSecret, which, ConfigKey)
	} else if err != nil {
		return job, "", err
	}
	file := secret.Data[ConfigKey]
	if len(file) == 0 {
		return job, "", fmt.Errorf("%w: %s has no %s\nput the Cluster file under that key", ErrConfigSecret, which, ConfigKey)
	}
	if u.Config, err = fsutil.DecodeText(ConfigKey, file); err != nil {
		return job, "", fmt.Errorf("%w: %s: %w", ErrConfigSecret, which, err)
	}
	// The key is known only to the Secret's readers, so nobody else can test guesses against the digest.
	mac := hmac.New(sha256.New, []byte(secret.UID))
	mac.Write(file)
	u.ConfigSecret, job.Upgrade = "", &u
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
	u.Config, u.ConfigSecret, op.Spec.Upgrade = nil, name, &u
	// What follows outlasts an interrupt, which would leave the Secret with no owner.
	cleanup := context.WithoutCancel(ctx)
	if err := c.create(ctx, op); err != nil {
		return errors.Join(err, c.secrets("DELETE").Name(name).Do(cleanup).Error())
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": asOwner(op)}})
	if err == nil {
		err = c.secrets("PATCH").SetHeader("Content-Type", string(types.MergePatchType)).Name(name).Body(patch).Do(cleanup).Error()
	}
	if err != nil {
		return fmt.Errorf("the Operation %s is made, but does not own its Secret %s/%s: %w\ndelete that Secret once the Operation is over",
			op.Name, ConfigNamespace, name, err)
	}
	return nil
}

// MoveConfigToSecret takes the Cluster file out of an Operation that was stored with it, and out of kubectl's copy of that.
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

// Changes lists what an Upgrade with its Config changes in the cluster's settings, with the flags' values that a status leaves out.
func (c Client) Changes(ctx context.Context, u v1alpha1.Upgrade) ([]string, error) {
	secret, err := readSecret(ctx, c.rest.Get().AbsPath("/api/v1/namespaces", names.Namespace, "secrets", names.SettingsSecret))
	if err != nil {
		return nil, err
	}
	settings, err := operation.SettingsOf(secret)
	if err != nil {
		return nil, err
	}
	goal, err := operation.Goal(u, settings.Applied)
	if err != nil {
		return nil, err
	}
	return upgrade.Diff(settings.Applied, goal), nil
}

func asOwner(o *v1alpha1.Operation) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: v1alpha1.Group + "/" + v1alpha1.Version, Kind: "Operation", Name: o.Name, UID: o.UID}}
}

func (c Client) secrets(method string) *rest.Request {
	return c.rest.Verb(method).AbsPath("/api/v1").Namespace(ConfigNamespace).Resource("secrets")
}

func (c Client) createSecret(ctx context.Context, meta metav1.ObjectMeta, file []byte) error {
	body, err := json.Marshal(corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: meta, Immutable: new(true), Data: map[string][]byte{ConfigKey: file},
	})
	if err != nil {
		return err
	}
	return c.secrets("POST").SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
}

func readSecret(ctx context.Context, request *rest.Request) (*corev1.Secret, error) {
	result, secret := request.Do(ctx), new(corev1.Secret)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw()
	return secret, json.Unmarshal(data, secret)
}
