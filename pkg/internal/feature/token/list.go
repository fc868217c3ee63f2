package token

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/util/secrets"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Summary describes a token, without its secret.
type Summary struct {
	ID string `json:"id"`
	// Expires is zero for a token that another tool has made to last for ever, or with a date that cannot be read.
	Expires time.Time `json:"expires,omitzero"`
	Expired bool      `json:"expired"`
	Scope
	Description string `json:"description,omitempty"`
}

// Listing is the output of 'bootlet token list': all bootstrap tokens, including those of other tools.
type Listing struct {
	Tokens []Summary `json:"tokens"`
}

// List returns the cluster's bootstrap tokens. now is used if the API server does not report its time.
func List(ctx context.Context, client kubernetes.Interface, now time.Time) (Listing, error) {
	onlyTokens := metav1.ListOptions{FieldSelector: "type=" + string(bootstrapapi.SecretTypeBootstrapToken)}
	found, err := client.CoreV1().Secrets(names.Namespace).List(ctx, onlyTokens)
	if err != nil {
		return Listing{}, fmt.Errorf("cannot list the tokens: %w", err)
	}
	now = serverTime(ctx, client, now)
	listing := Listing{Tokens: []Summary{}}
	for _, secret := range found.Items {
		id, named := secrets.ParseName(secret.Name)
		if !named {
			continue
		}
		expires, _ := time.Parse(time.RFC3339, secrets.GetData(&secret, bootstrapapi.BootstrapTokenExpirationKey))
		listing.Tokens = append(listing.Tokens, Summary{
			ID: id, Expires: expires, Expired: secrets.HasExpired(&secret, now),
			Scope:       ScopeOf(strings.Split(secrets.GetData(&secret, bootstrapapi.BootstrapTokenExtraGroupsKey), ",")),
			Description: secrets.GetData(&secret, bootstrapapi.BootstrapTokenDescriptionKey),
		})
	}
	return listing, nil
}

// WriteText prints a table.
func (l Listing) WriteText(out io.Writer) error {
	table := ui.NewTable(out)
	table.Row("ID", "EXPIRES", "ROLE", "NODE", "DESCRIPTION")
	for _, t := range l.Tokens {
		expires, role := formatTime(t.Expires), "worker"
		if t.Expired {
			expires = "expired"
		} else if t.Expires.IsZero() {
			expires = "never"
		}
		if t.ControlPlane {
			role = "control-plane"
		}
		nodes := ui.SafeName(cmp.Or(strings.Join(t.Nodes, ","), "any"))
		table.Row(t.ID, expires, role, nodes, ui.SafeName(cmp.Or(t.Description, "-")))
	}
	return table.Flush()
}
