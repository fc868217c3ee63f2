package controller

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// overrideLife is how long drain overrides outlast the rollout. A command writes one before its change,
// and a DaemonSet takes a moment to give the next node its pod.
const overrideLife = 2 * time.Minute

// idleOverrides are drain overrides that no node has needed since a time.
type idleOverrides struct {
	rules map[string]drain.Rule
	since time.Time
}

// expireOverrides deletes the drain overrides once the rollout is over, or they would also cover a node that joins a pool later.
func (r *rollouts) expireOverrides(ctx context.Context, rules map[string]drain.Rule, steps []rollout.Step) error {
	for _, step := range steps {
		if step.State != rollout.StateDone && step.State != rollout.StateAway {
			rules = nil
		}
	}
	if !maps.Equal(rules, r.idle.rules) {
		r.idle = idleOverrides{rules: rules, since: time.Now()}
		time.AfterFunc(overrideLife, r.due.Raise)
	}
	settings := r.configMaps.get(names.Namespace + "/" + names.RolloutConfigMap)
	if len(rules) == 0 || time.Since(r.idle.since) < overrideLife || settings == nil {
		return nil
	}
	// The test keeps an override that a command has written since.
	path := "/metadata/annotations/" + strings.ReplaceAll(names.DrainOverridesAnnotation, "/", "~1")
	patch, err := json.Marshal([]map[string]string{
		{"op": "test", "path": path, "value": settings.Annotations[names.DrainOverridesAnnotation]}, {"op": "remove", "path": path},
	})
	if err != nil {
		return err
	}
	r.idle = idleOverrides{}
	_, err = kube.WithRequestTimeout(ctx, func(ctx context.Context) (*corev1.ConfigMap, error) {
		return r.client.CoreV1().ConfigMaps(names.Namespace).Patch(ctx, settings.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	})
	return err
}
