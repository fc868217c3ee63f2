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
)

// persist repeats a write that another writer has got ahead of.
func persist(write func() error) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	return retry.OnError(backoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, write)
}

// editSettings writes the keys that edit returns, and leaves the others.
func (a Admin) editSettings(ctx context.Context, edit func(rollout.Settings) map[string]string) error {
	return a.patchSettings(ctx, func(current rollout.Settings) (*corev1.ConfigMap, error) {
		return &corev1.ConfigMap{Data: edit(current)}, nil
	})
}

// patchSettings merges what edit returns into the ConfigMap. It writes nothing for nil.
func (a Admin) patchSettings(ctx context.Context, edit func(rollout.Settings) (*corev1.ConfigMap, error)) error {
	configMaps := a.Client.CoreV1().ConfigMaps(names.Namespace)
	err := persist(func() error {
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

func (a Admin) setSettings(ctx context.Context, keys map[string]string) error {
	return a.editSettings(ctx, func(rollout.Settings) map[string]string { return keys })
}

// SetPaused stops new nodes from having their turn, or lets them again.
func (a Admin) SetPaused(ctx context.Context, paused bool) error {
	if _, err := a.survey(ctx); err != nil {
		return err
	}
	if err := a.setSettings(ctx, map[string]string{rollout.PausedKey: strconv.FormatBool(paused)}); err != nil {
		return err
	}
	if paused {
		a.say("rollouts are paused; a trial that has begun runs to its end")
	} else {
		a.say("rollouts go on; 'bootlet kubelet status --wait' follows them")
	}
	return nil
}

// Retry makes every failed change a new one, and replaces the pods that would not try again by themselves.
func (a Admin) Retry(ctx context.Context, wait Wait) error {
	s, err := a.survey(ctx)
	if err != nil {
		return err
	}
	// The time is for people; the rest makes two retries in one second differ.
	value := time.Now().UTC().Format(time.RFC3339) + " " + rand.Text()[:6]
	if err := a.setSettings(ctx, map[string]string{rollout.RetryKey: value}); err != nil {
		return err
	}
	if err := a.allowUnfinished(ctx, s); err != nil {
		return err
	}
	for _, n := range s.standings() {
		pod := n.step.Pod
		if pod == nil {
			continue
		}
		if stuck := n.step.State == rollout.StateFailed && !runs(pod) || slices.Contains(n.report.Quarantined, pod.Name); !stuck {
			continue
		}
		if err := a.Client.CoreV1().Pods(names.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot delete pod %s of node %s: %w\nrun this again", pod.Name, n.node.Name, err)
		}
		a.say("pod %s on %s is being replaced", pod.Name, n.node.Name)
	}
	a.say("failed changes will be tried again")
	return a.follow(ctx, s, wait, goal{})
}
