package kubeletadmin

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// retryOnConflict repeats write while it fails because another writer has changed or created the object first.
func retryOnConflict(write func() error) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	return retry.OnError(backoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, write)
}

// patchSettings merges what edit returns into the ConfigMap of rollout settings, and creates that if needed.
// It writes nothing if edit returns nil.
func (a Admin) patchSettings(ctx context.Context, edit func(rollout.Settings) (*corev1.ConfigMap, error)) error {
	configMaps := a.Client.CoreV1().ConfigMaps(names.Namespace)
	err := retryOnConflict(func() error {
		current, err := configMaps.Get(ctx, names.RolloutConfigMap, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			current = nil
		} else if err != nil {
			return err
		}
		change, err := edit(rollout.ParseSettings(current))
		if err != nil || change == nil {
			return err
		}
		if current == nil {
			change.Name = names.RolloutConfigMap
			_, err = configMaps.Create(ctx, change, metav1.CreateOptions{})
			return err
		}
		change.ResourceVersion = current.ResourceVersion
		patch, err := json.Marshal(change)
		if err == nil {
			_, err = configMaps.Patch(ctx, current.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot write ConfigMap %s: %w", names.RolloutConfigMap, err)
	}
	return nil
}

// setSettings writes these keys of the rollout settings, and leaves the others.
func (a Admin) setSettings(ctx context.Context, keys map[string]string) error {
	return a.patchSettings(ctx, func(rollout.Settings) (*corev1.ConfigMap, error) { return &corev1.ConfigMap{Data: keys}, nil })
}

// SetPaused pauses or resumes rollouts. While they are paused, no further node gets a permit.
func (a Admin) SetPaused(ctx context.Context, paused bool) error {
	if _, err := a.readManagedCluster(ctx); err != nil {
		return err
	}
	if err := a.setSettings(ctx, map[string]string{rollout.PausedKey: strconv.FormatBool(paused)}); err != nil {
		return err
	}
	if paused {
		a.printf("rollouts are paused; a trial that has begun runs to its end")
	} else {
		a.printf("rollouts continue; 'bootlet kubelet status --wait' follows them")
	}
	return nil
}

// Retry makes the nodes try every failed change again. It deletes the kubelet pods that would not retry by themselves.
func (a Admin) Retry(ctx context.Context, wait Wait) error {
	view, err := a.readManagedCluster(ctx)
	if err != nil {
		return err
	}
	// The time is for people; the rest makes two retries in one second differ.
	value := time.Now().UTC().Format(time.RFC3339) + " " + rand.Text()[:6]
	if err := a.setSettings(ctx, map[string]string{rollout.RetryKey: value}); err != nil {
		return err
	}
	if err := a.allowUnfinishedDrains(ctx, view); err != nil {
		return err
	}
	for _, n := range view.nodeRollouts() {
		pod := n.step.Pod
		if pod == nil {
			continue
		}
		stuck := n.step.State == rollout.StateFailed && !hasRunningContainer(pod) || slices.Contains(n.report.Quarantined, pod.Name)
		if !stuck {
			continue
		}
		if err := kube.IgnoreNotFound(a.Client.CoreV1().Pods(names.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})); err != nil {
			return hint.Errorf("cannot delete pod %s of node %s: %w", pod.Name, n.node.Name, err).Fix("run this again")
		}
		a.printf("pod %s on %s is being replaced", pod.Name, n.node.Name)
	}
	a.printf("failed changes will be tried again")
	return a.followRollout(ctx, view, wait, rolloutGoal{})
}
