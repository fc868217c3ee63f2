package token

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const makeAnother = "make a new one with 'bootlet token create' on a control-plane node"

// Explain says why the API answered a token with 401. Only expiry is final: a fresh token takes a moment to work.
// now serves if the API server does not tell its own time.
func Explain(ctx context.Context, anonymous kubernetes.Interface, t Token, now time.Time) (final bool, why error) {
	unknown := func(err error) error {
		return hint.Errorf("token %s is refused, and the cluster does not say why: %w", t.ID, err).Fix(makeAnother)
	}
	ledger, err := readLedger(ctx, anonymous)
	if err != nil {
		return false, unknown(err)
	}
	expires, err := time.Parse(time.RFC3339, ledger[t.ID])
	noted := err == nil
	if noted && !serverTime(ctx, anonymous, now).Before(expires) {
		return true, hint.Errorf("token %s expired at %s", t.ID, stamp(expires)).Fix(makeAnother)
	}
	// Kubernetes signs cluster-info with each living token, which covers those that other tools make or delete.
	info, err := anonymous.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	switch {
	case err == nil && info.Data[bootstrapapi.JWSSignatureKeyPrefix+t.ID] != "":
		return false, hint.Errorf("token %s is refused: its secret half is wrong", t.ID).Fix(copyAgain)
	case noted:
		return false, hint.Errorf("token %s is refused: its secret half is wrong, or another tool removed it", t.ID).
			Fix("%s, or make a new one", copyAgain)
	case err != nil:
		return false, unknown(err)
	}
	return false, hint.Errorf("token %s is refused: the cluster does not know it, or it was deleted", t.ID).
		Fix("look for it in 'bootlet token list', or %s", makeAnother)
}
