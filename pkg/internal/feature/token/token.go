// Package token makes, lists and explains the bootstrap tokens with which hosts join.
package token

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const (
	pinPrefix = "sha256:"
	copyAgain = "copy it again from the command that 'bootlet token create' printed"
)

// Token is a bootstrap token. Its ID is public, and fmt prints only the ID.
type Token struct{ ID, Secret string }

// Parse parses a token of the form ID.SECRET. Its error never quotes the text, which may be a real token with one typo.
func Parse(text string) (Token, error) {
	text = strings.TrimSpace(text)
	id, secret, dotted := strings.Cut(text, ".")
	if bootstraputil.IsValidBootstrapToken(text) {
		return Token{id, secret}, nil
	}
	shape := "has other characters too"
	switch before, after := utf8.RuneCountInString(id), utf8.RuneCountInString(secret); {
	case text == "":
		shape = "is empty"
	case !dotted:
		shape = fmt.Sprintf("has %d characters and no dot", before)
	case before != bootstrapapi.BootstrapTokenIDBytes || after != bootstrapapi.BootstrapTokenSecretBytes:
		shape = fmt.Sprintf("has %d before the dot and %d after it", before, after)
	}
	const rule = "a token is 6 lower-case letters or digits, a dot and 16 more"
	return Token{}, hint.Errorf("the token is mistyped: %s, and this one %s", rule, shape).Fix(copyAgain)
}

// ParseID returns the token ID in text, which is an ID or a whole token.
func ParseID(text string) (string, error) {
	if id := strings.TrimSpace(text); bootstraputil.IsValidBootstrapTokenID(id) {
		return id, nil
	}
	t, err := Parse(text)
	if err != nil {
		return "", hint.Errorf("it is neither a token nor a token's ID, which is 6 lower-case letters or digits").
			Fix("'bootlet token list' shows the IDs")
	}
	return t.ID, nil
}

// Bearer returns the whole token, secret included.
func (t Token) Bearer() string { return bootstraputil.TokenFromIDAndSecret(t.ID, t.Secret) }

func (t Token) String() string { return t.ID + ".****************" }

// GoString hides the secret from %#v too.
func (t Token) GoString() string { return t.String() }

// Pin returns the hash of a CA's public key, in kubeadm's format. It is the value of --ca-hash.
func Pin(ca *x509.Certificate) string {
	sum := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return pinPrefix + hex.EncodeToString(sum[:])
}

// ParsePin validates a CA hash, and returns it in the form that Pin returns.
func ParsePin(text string) (string, error) {
	pin := strings.ToLower(strings.TrimSpace(text))
	digits, prefixed := strings.CutPrefix(pin, pinPrefix)
	if sum, err := hex.DecodeString(digits); !prefixed || err != nil || len(sum) != sha256.Size {
		return "", hint.Errorf("the CA hash is mistyped: a hash is sha256: and 64 hexadecimal digits").Fix(copyAgain)
	}
	return pin, nil
}
