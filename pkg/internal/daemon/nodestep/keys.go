package nodestep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/token"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	secretsPerPage = 50
	// secretsPerSecond is the rate at which Secrets are rewritten. With actionTimeout, it limits their number.
	secretsPerSecond = 200
	maxTokenSize     = 16 << 10
	// tokensTimeout is how long a restarted kubelet may take to mount the volumes of its pods again.
	tokensTimeout = 5 * time.Minute
)

// rotateKeys carries out one of the actions of a key rotation.
func (e *Executor) rotateKeys(ctx context.Context, keys certs.Manager, spec v1alpha1.NodeStepSpec) (err error) {
	rotation := certs.KeyRotation{ID: spec.Operation, KeyID: spec.KeyID}
	switch spec.Action {
	case v1alpha1.NewKeys:
		if e.state.Result.KeyID, err = keys.NewKeys(ctx, spec.Operation); errors.Is(err, pki.ErrOwnEncryption) {
			e.warn(err.Error())
			return nil
		}
		return err
	case v1alpha1.AcceptKeys:
		if err := keys.AcceptKeys(ctx, rotation); err != nil {
			return err
		}
		return e.deleteTokenKeys(ctx)
	case v1alpha1.UseKeys:
		return keys.UseKeys(ctx, rotation)
	case v1alpha1.RewriteSecrets:
		return e.rewriteSecrets(ctx, spec.KeyID)
	case v1alpha1.RenewTokens:
		return e.renewTokens(ctx, spec.KeyID)
	}
	if err := keys.DropOldKeys(ctx, rotation); err != nil {
		return err
	}
	return e.deleteTokenKeys(ctx)
}

// deleteTokenKeys ends the use of join tokens for the control plane, since each holds the keys from when it was made.
func (e *Executor) deleteTokenKeys(ctx context.Context) error {
	admin, err := kube.AdminClient(e.Node, kube.ViaProxy, kube.RequestTimeout)
	if err != nil {
		return err
	}
	return wait.Until(ctx, "the join tokens' keys to go", time.Second, nil, func(ctx context.Context) error {
		return token.DeleteKeys(ctx, admin)
	})
}

// rewriteSecrets has the API server store every Secret again, and so with its present key.
func (e *Executor) rewriteSecrets(ctx context.Context, keyID string) error {
	config, err := kube.AdminConfig(e.Node, kube.ViaProxy)
	if err != nil {
		return err
	}
	config.QPS, config.Burst, config.Timeout = secretsPerSecond, secretsPerPage, kube.RequestTimeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	page, count := metav1.ListOptions{Limit: secretsPerPage}, 0
	for more := true; more; more = page.Continue != "" {
		err := wait.Options{Interval: time.Second, Timeout: time.Minute}.Until(ctx, "the Secrets", func(ctx context.Context) error {
			list, err := client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, page)
			// After a compaction, the API offers to continue at the present revision.
			if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
				page.Continue = expired.ErrStatus.Continue
			}
			if err != nil {
				return err
			}
			for i := range list.Items {
				if err := rewriteSecret(ctx, client, &list.Items[i], keyID); err != nil {
					return fmt.Errorf("the Secret %s/%s: %w", list.Items[i].Namespace, list.Items[i].Name, err)
				}
			}
			page.Continue, count = list.Continue, count+len(list.Items)
			return nil
		})
		if err != nil {
			return err
		}
	}
	e.state.Result.Message = fmt.Sprint(count, " Secrets")
	return nil
}

// rewriteSecret updates a Secret with no change, which the API server stores if the Secret has an older key. It takes an old token
// out of a ServiceAccount's Secret, so that the controller manager issues a new one, unless it is immutable.
func rewriteSecret(ctx context.Context, client kubernetes.Interface, secret *corev1.Secret, keyID string) error {
	secrets := client.CoreV1().Secrets(secret.Namespace)
	held, _ := pki.ParseToken(secret.Data[corev1.ServiceAccountTokenKey])
	isOldToken := secret.Type == corev1.SecretTypeServiceAccountToken && held.KeyID != keyID && !ptr.Deref(secret.Immutable, false)
	if isOldToken {
		delete(secret.Data, corev1.ServiceAccountTokenKey)
	}
	_, err := secrets.Update(ctx, secret, metav1.UpdateOptions{})
	// Whoever has changed the Secret since has had it stored again.
	if apierrors.IsConflict(err) && !isOldToken {
		return nil
	}
	return kube.IgnoreNotFound(err)
}

// renewTokens makes sure that no running pod of this node has a token of an old key. A kubelet keeps each token for most of its
// lifetime, and a restarted one asks for all of them again. It returns once the pods that were Ready are so again.
func (e *Executor) renewTokens(ctx context.Context, keyID string) error {
	client, err := kube.Client(e.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	probe := health.ProbePod{Host: health.Host{Node: e.Node, Settings: e.Settings, Client: client}, Runtime: e.Runtime}
	retry := wait.Options{Interval: time.Second, Timeout: e.Settings.Seat.ScaleDuration(tokensTimeout)}
	var wasReady sets.Set[types.UID]
	restarted := false
	return retry.Until(ctx, "the kubelet to renew the pods' tokens", func(ctx context.Context) error {
		load, err := probe.ReadLoad(ctx)
		if err != nil {
			return err
		}
		ready := sets.New[types.UID]()
		var pending error
		for _, pod := range load.Pods {
			uid := string(pod.UID)
			if kubeobject.PodReady(&pod) {
				ready.Insert(pod.UID)
			}
			switch {
			case pod.DeletionTimestamp != nil || load.Sandboxes[uid] == "":
			case hasOldToken(e.Node.Path(nodestate.KubeletRoot, "pods", uid), uid, keyID):
				pending = hint.Errorf("pod %s/%s still has an old one", pod.Namespace, pod.Name).Fix("delete that pod, and retry")
			case wasReady.Has(pod.UID) && !ready.Has(pod.UID):
				pending = fmt.Errorf("pod %s/%s is not Ready again", pod.Namespace, pod.Name)
			}
		}
		if pending != nil && !restarted {
			wasReady, err = ready, systemd.Restart(ctx, nodestate.KubeletUnit)
			restarted = err == nil
		}
		return cmp.Or(err, pending)
	})
}

// hasOldToken reports whether a projected volume in a pod's directory has a token for that pod which another key has signed.
func hasOldToken(podDir, uid, keyID string) (found bool) {
	// The kubelet replaces these files at any time, and a file that has gone holds no token.
	_ = filepath.WalkDir(filepath.Join(podDir, "volumes", "kubernetes.io~projected"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := fsutil.ReadFile(path, maxTokenSize)
			held, _ := pki.ParseToken(data)
			found = found || held.PodUID == uid && held.KeyID != keyID
		}
		return nil
	})
	return found
}
