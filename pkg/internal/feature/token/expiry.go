package token

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// historyRetention is how long after its expiry a token stays in the expiry history.
const historyRetention = 7 * 24 * time.Hour

// readHistory returns the expiry history: each token's expiry time, by ID.
// Kubernetes deletes an expired token, so only this ConfigMap can tell an expired token from an unknown one.
func readHistory(ctx context.Context, client kubernetes.Interface) (map[string]string, error) {
	history, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.TokensConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read when tokens expire: %w", err)
	}
	return history.Data, nil
}

// recordExpiry adds a token to the expiry history, and removes the entries that expired longer than historyRetention ago.
func recordExpiry(ctx context.Context, client kubernetes.Interface, id string, expires, now time.Time) error {
	history, err := readHistory(ctx, client)
	if err != nil {
		return err
	}
	changes := map[string]*string{}
	for old, text := range history {
		if at, err := time.Parse(time.RFC3339, text); err != nil || now.Sub(at) > historyRetention {
			changes[old] = nil
		}
	}
	changes[id] = new(formatTime(expires))
	if err := kube.PatchOrCreateConfigMap(ctx, client, metav1.NamespacePublic, names.TokensConfigMap, changes); err != nil {
		return fmt.Errorf("cannot record when the token expires: %w", err)
	}
	return nil
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// serverTime returns the API server's time, by which tokens expire, from its Date header. It returns fallback if that fails.
func serverTime(ctx context.Context, client kubernetes.Interface, fallback time.Time) time.Time {
	api, ok := client.CoreV1().RESTClient().(*rest.RESTClient)
	if !ok || api == nil || api.Client == nil {
		return fallback
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return fallback
	}
	response, err := api.Client.Do(request)
	if err != nil {
		return fallback
	}
	defer response.Body.Close()
	now, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return fallback
	}
	return now
}

const makeAnother = "make a new one with 'bootlet token create' on a control-plane node"

// ExplainUnauthorized returns the reason why the API rejected a token with 401. permanent is true only for an expired token, because
// a new token takes a moment to work. now is used if the API server does not report its time.
func ExplainUnauthorized(ctx context.Context, anonymous kubernetes.Interface, t Token, now time.Time) (permanent bool, why error) {
	unknown := func(err error) error {
		return hint.Errorf("token %s is refused, and the cluster does not say why: %w", t.ID, err).Fix(makeAnother)
	}
	history, err := readHistory(ctx, anonymous)
	if err != nil {
		return false, unknown(err)
	}
	expires, err := time.Parse(time.RFC3339, history[t.ID])
	recorded := err == nil
	if recorded && !serverTime(ctx, anonymous, now).Before(expires) {
		return true, hint.Errorf("token %s expired at %s", t.ID, formatTime(expires)).Fix(makeAnother)
	}
	// Kubernetes signs cluster-info with each valid token, which also reveals tokens that other tools have made or deleted.
	info, err := anonymous.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	switch {
	case err == nil && info.Data[bootstrapapi.JWSSignatureKeyPrefix+t.ID] != "":
		return false, hint.Errorf("token %s is refused: its secret half is wrong", t.ID).Fix(copyAgain)
	case recorded:
		return false, hint.Errorf("token %s is refused: its secret half is wrong, or another tool removed it", t.ID).
			Fix("%s, or make a new one", copyAgain)
	case err != nil:
		return false, unknown(err)
	}
	return false, hint.Errorf("token %s is refused: the cluster does not know it, or it was deleted", t.ID).
		Fix("look for it in 'bootlet token list', or %s", makeAnother)
}
