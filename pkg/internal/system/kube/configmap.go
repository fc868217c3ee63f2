package kube

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// Publish sets one key of a ConfigMap in bootlet's namespace to value's JSON, unless it already holds that.
func Publish[T any](ctx context.Context, client kubernetes.Interface, name, key string, value T) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	configMaps := client.CoreV1().ConfigMaps(names.Namespace)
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

// RequestTimeout bounds each request to the API.
const RequestTimeout = 10 * time.Second

// WithRequestTimeout makes a stalled API an error, so that it is not taken for an idle leader.
func WithRequestTimeout[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return request(ctx)
}
