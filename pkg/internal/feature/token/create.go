package token

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Lifetimes of tokens. A control-plane token gives access to the CA keys, so it is short-lived.
const (
	DefaultTTL             = 24 * time.Hour
	DefaultControlPlaneTTL = time.Hour
	maxControlPlaneTTL     = 2 * time.Hour
)

const (
	maxDescription = 256
	undoTimeout    = 10 * time.Second
)

// Options describe the token to create.
type Options struct {
	TTL         time.Duration
	Description string
	// Node, if set, is the only name with which the token can join. It may be the name of an existing node.
	Node         string
	ControlPlane bool
	// Keys are encrypted and stored in the cluster, for a ControlPlane token.
	Keys Keys
}

// Check returns an error for each invalid option, and names the option by its flag.
func (o Options) Check() error {
	var problems []error
	if o.TTL < time.Second {
		problems = append(problems, hint.Errorf("--ttl is %s, and every token expires", o.TTL).Fix("give 1s or more, like 30m"))
	} else if o.ControlPlane && o.TTL > maxControlPlaneTTL {
		problems = append(problems, hint.Errorf("--ttl is %s, and a control-plane token lasts at most 2h", o.TTL).
			Fix("make it when the host is ready to join"))
	}
	if len(o.Description) > maxDescription || !utf8.ValidString(o.Description) || strings.ContainsFunc(o.Description, unicode.IsControl) {
		problems = append(problems, hint.Errorf("--description is too long, or is not plain text").
			Fix("give one line of at most %d bytes", maxDescription))
	}
	if err := CheckNodeName(o.Node); o.Node != "" && err != nil {
		problems = append(problems, fmt.Errorf("--node: %w", err))
	} else if len(o.Node) > maxNodeNameInGroup {
		problems = append(problems, hint.Errorf("--node has %d characters, and a token has room for %d", len(o.Node), maxNodeNameInGroup).
			Fix("use 'bootlet node credentials' for this node"))
	}
	return errors.Join(problems...)
}

// JoinCredentials is everything that a host needs to join, secrets included.
type JoinCredentials struct {
	Token   string    `json:"token"`
	Key     string    `json:"key,omitempty"`
	CAHash  string    `json:"caHash"`
	Servers []string  `json:"servers"`
	Expires time.Time `json:"expires"`
	Command string    `json:"command"`
}

// WriteText prints the join command alone, so that it can be pasted or piped.
func (i JoinCredentials) WriteText(out io.Writer) error {
	_, err := fmt.Fprintln(out, i.Command)
	return err
}

// Create creates a bootstrap token, and returns the join command for it. now is used if the API server does not report its time.
func Create(ctx context.Context, client kubernetes.Interface, o Options, now time.Time) (JoinCredentials, error) {
	if err := o.Check(); err != nil {
		return JoinCredentials{}, err
	}
	info, err := ReadJoinInfo(ctx, client)
	if err != nil {
		return JoinCredentials{}, err
	}
	// The join command pins one CA, so the new node would not trust the other CA of the rotation.
	if pki.IsRotating(info.Bundle) || pki.IsRotating(o.Keys.Files[pki.ClusterCA+".crt"]) {
		return JoinCredentials{}, hint.Errorf("the cluster's CA is being rotated, and a node that joins by token would miss that").
			Fix("let 'bootlet certs rotate-ca' finish, or enrol a worker with 'bootlet node credentials'")
	}
	bearer, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return JoinCredentials{}, err
	}
	t, err := Parse(bearer)
	if err != nil {
		return JoinCredentials{}, err
	}
	now = serverTime(ctx, client, now)
	expires := now.Add(o.TTL).UTC().Truncate(time.Second)
	credentials := JoinCredentials{Token: bearer, CAHash: Pin(info.CA), Servers: info.Servers, Expires: expires}
	var sealed []byte
	if o.ControlPlane {
		if err := o.Keys.checkCA(info.CA); err != nil {
			return JoinCredentials{}, err
		}
		key := newKey()
		if sealed, err = key.seal(o.Keys, t.ID); err != nil {
			return JoinCredentials{}, err
		}
		credentials.Key = key.Hex()
	}
	credentials.Command = credentials.command(o.Node)

	secret, err := client.CoreV1().Secrets(names.Namespace).Create(ctx, o.secret(t, expires), metav1.CreateOptions{})
	if err != nil {
		return JoinCredentials{}, fmt.Errorf("cannot create the token: %w", err)
	}
	err = recordExpiry(ctx, client, t.ID, expires, now)
	if err == nil && o.ControlPlane {
		if err = publishSealedKeys(ctx, client, t.ID, secret, sealed); err != nil {
			err = fmt.Errorf("cannot store the sealed keys: %w", err)
		}
	}
	if err != nil {
		// If the deletion fails too, the token stays until it expires. That is harmless, because its secret was never printed.
		undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		_ = deleteToken(undo, client, t.ID)
		return JoinCredentials{}, err
	}
	return credentials, nil
}

// secret returns the Secret that defines the token to Kubernetes.
func (o Options) secret(t Token, expires time.Time) *corev1.Secret {
	scope := Scope{ControlPlane: o.ControlPlane}
	if o.Node != "" {
		scope.Nodes = []string{o.Node}
	}
	data := map[string][]byte{}
	for key, value := range map[string]string{
		bootstrapapi.BootstrapTokenIDKey:               t.ID,
		bootstrapapi.BootstrapTokenSecretKey:           t.Secret,
		bootstrapapi.BootstrapTokenExpirationKey:       formatTime(expires),
		bootstrapapi.BootstrapTokenUsageAuthentication: "true",
		bootstrapapi.BootstrapTokenUsageSigningKey:     "true",
		bootstrapapi.BootstrapTokenDescriptionKey:      o.Description,
		bootstrapapi.BootstrapTokenExtraGroupsKey:      strings.Join(scope.Groups(), ","),
	} {
		if value != "" {
			data[key] = []byte(value)
		}
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: bootstraputil.BootstrapTokenSecretName(t.ID)},
		Type:       bootstrapapi.SecretTypeBootstrapToken,
		Data:       data,
	}
}

// command returns the 'bootlet join' command line.
func (i JoinCredentials) command(node string) string {
	words := []string{"bootlet", "join", shellQuote(strings.Join(i.Servers, ",")), "--token", i.Token, "--ca-hash", i.CAHash}
	if node != "" {
		words = append(words, "--node-name", node)
	}
	if i.Key != "" {
		words = append(words, "--control-plane", "--key", i.Key)
	}
	return strings.Join(words, " ")
}

// shellQuote quotes word if it has characters that are special to a shell, such as the brackets of an IPv6 address.
func shellQuote(word string) string {
	if strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789.,:-") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
