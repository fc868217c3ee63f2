package token

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

const makeAnother = "make a new one with 'bootlet token create' on a control-plane node"

// Explain says why the API answered a token with 401. Only expiry is final: a fresh token takes a moment to work.
// now serves if the API server does not tell its own time.
func Explain(ctx context.Context, anonymous kubernetes.Interface, t Token, now time.Time) (final bool, why error) {
	unknown := func(err error) error {
		return fmt.Errorf("token %s is refused, and the cluster does not say why: %w\n%s", t.ID, err, makeAnother)
	}
	ledger, err := readLedger(ctx, anonymous)
	if err != nil {
		return false, unknown(err)
	}
	expires, err := time.Parse(time.RFC3339, ledger[t.ID])
	noted := err == nil
	if noted && !serverTime(ctx, anonymous, now).Before(expires) {
		return true, fmt.Errorf("token %s expired at %s\n%s", t.ID, stamp(expires), makeAnother)
	}
	// Kubernetes signs cluster-info with each living token, which covers those that other tools make or delete.
	info, err := anonymous.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, names.ClusterInfoConfigMap, metav1.GetOptions{})
	switch {
	case err == nil && info.Data[bootstrapapi.JWSSignatureKeyPrefix+t.ID] != "":
		return false, fmt.Errorf("token %s is refused: its secret half is wrong\n%s", t.ID, copyAgain)
	case noted:
		return false, fmt.Errorf("token %s is refused: its secret half is wrong, or another tool removed it\n%s, or make a new one", t.ID, copyAgain)
	case err != nil:
		return false, unknown(err)
	}
	return false, fmt.Errorf("token %s is refused: the cluster does not know it, or it was deleted\nlook for it in 'bootlet token list', or %s", t.ID, makeAnother)
}
