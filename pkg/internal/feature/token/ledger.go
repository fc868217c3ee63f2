package token

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// remembered is how long past its expiry a token stays in the ledger.
const remembered = 7 * 24 * time.Hour

// readLedger returns each token's expiry by its ID. Kubernetes deletes an expired token, so only this can tell it from an unknown one.
func readLedger(ctx context.Context, client kubernetes.Interface) (map[string]string, error) {
	ledger, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.TokensConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read when tokens expire: %w", err)
	}
	return ledger.Data, nil
}

func noteExpiry(ctx context.Context, client kubernetes.Interface, id string, expires, now time.Time) error {
	ledger, err := readLedger(ctx, client)
	if err != nil {
		return err
	}
	changes := map[string]*string{}
	for old, text := range ledger {
		if at, err := time.Parse(time.RFC3339, text); err != nil || now.Sub(at) > remembered {
			changes[old] = nil
		}
	}
	changes[id] = new(stamp(expires))
	err = patchLedger(ctx, client, changes)
	if apierrors.IsNotFound(err) {
		empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: names.TokensConfigMap}}
		_, err = client.CoreV1().ConfigMaps(metav1.NamespacePublic).Create(ctx, empty, metav1.CreateOptions{})
		if err == nil || apierrors.IsAlreadyExists(err) {
			err = patchLedger(ctx, client, changes)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot note when the token expires: %w", err)
	}
	return nil
}

// patchLedger removes the entries that are nil. Being a patch, it loses nothing that another writes at the same time.
func patchLedger(ctx context.Context, client kubernetes.Interface, changes map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"data": changes})
	if err == nil {
		configMaps := client.CoreV1().ConfigMaps(metav1.NamespacePublic)
		_, err = configMaps.Patch(ctx, names.TokensConfigMap, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// serverTime reads the clock by which tokens expire, or returns otherwise.
func serverTime(ctx context.Context, client kubernetes.Interface, otherwise time.Time) time.Time {
	api, ok := client.CoreV1().RESTClient().(*rest.RESTClient)
	if !ok || api == nil || api.Client == nil {
		return otherwise
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return otherwise
	}
	response, err := api.Client.Do(request)
	if err != nil {
		return otherwise
	}
	defer response.Body.Close()
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return otherwise
	}
	return now
}
