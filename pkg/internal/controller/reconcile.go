package controller

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootlet/bootlet/pkg/internal/names"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 15 * time.Second
	// recheckPeriod mends changes to what the controller may not watch.
	recheckPeriod = 5 * time.Minute
)

// signal remembers that something happened, however often.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// reconcile runs job now, whenever it is due, and again after a failure.
func (c *controller) reconcile(ctx context.Context, name string, due signal, job func(context.Context) error) {
	retry := firstRetry
	for ctx.Err() == nil {
		wait := recheckPeriod
		if err := job(ctx); err != nil && ctx.Err() == nil {
			c.Log.Warn("could not "+name, "error", err)
			wait, retry = retry, min(2*retry, longestRetry)
		} else {
			retry = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-due:
		case <-time.After(wait):
		}
	}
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
