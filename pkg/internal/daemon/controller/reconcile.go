package controller

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// recheckPeriod mends changes to what the controller may not watch.
const recheckPeriod = 5 * time.Minute

func (c *controller) reconcile(ctx context.Context, what string, due wait.Trigger, job func(context.Context) error) {
	due.Reconcile(ctx, recheckPeriod, job, func(err error) { c.Log.Warn("could not "+what, "error", err) })
}

// publish sets one key of a ConfigMap to value's JSON, unless it already holds that.
func (c *controller) publish(ctx context.Context, name, key string, value any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	configMaps := c.client.CoreV1().ConfigMaps(names.Namespace)
	current, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	if err != nil || current.Data[key] == string(text) {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]string{"data": {key: string(text)}})
	if err != nil {
		return err
	}
	_, err = configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
