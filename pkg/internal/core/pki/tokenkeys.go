package pki

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"slices"
	"strings"
)

// The files of the key that signs ServiceAccounts' tokens, in the PKI directory.
const (
	TokenKeyFile = "sa.key"
	// AcceptedKeysFile holds the public keys whose tokens are accepted. During a rotation it has more than one.
	AcceptedKeysFile = "sa.pub"
	// RetiredKeysFile holds the public keys that rotations have dropped. They still identify the cluster's older backups.
	RetiredKeysFile = "sa-retired.pub"
)

// publicKeys returns each block of those PEM files once, in order.
func publicKeys(files ...[]byte) (keys []string) {
	for _, rest := range files {
		for block, after := pem.Decode(rest); block != nil; block, after = pem.Decode(after) {
			if key := string(pem.EncodeToMemory(block)); !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// JoinKeys returns one PEM file with the public keys of all those files.
func JoinKeys(files ...[]byte) []byte { return []byte(strings.Join(publicKeys(files...), "")) }

// ShareKey reports whether two PEM files have a public key in common.
func ShareKey(a, b []byte) bool {
	others := publicKeys(b)
	return slices.ContainsFunc(publicKeys(a), func(key string) bool { return slices.Contains(others, key) })
}

// KeyID returns the ID by which the API server names a public key in the header of a token.
func KeyID(public []byte) string {
	block, _ := pem.Decode(public)
	if block == nil {
		return ""
	}
	sum := sha256.Sum256(block.Bytes)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Token is what a ServiceAccount's token says of itself. Its signature has not been checked.
type Token struct{ KeyID, PodUID string }

// ParseToken reads a JSON Web Token, and reports whether data is one.
func ParseToken(data []byte) (token Token, ok bool) {
	var header struct{ Kid string }
	var claims struct {
		Kubernetes struct{ Pod struct{ UID string } } `json:"kubernetes.io"`
	}
	parts := bytes.Split(data, []byte("."))
	if len(parts) != 3 || !decodeTokenPart(parts[0], &header) || !decodeTokenPart(parts[1], &claims) {
		return Token{}, false
	}
	return Token{KeyID: header.Kid, PodUID: claims.Kubernetes.Pod.UID}, true
}

func decodeTokenPart[T any](part []byte, into *T) bool {
	text, err := base64.RawURLEncoding.AppendDecode(nil, part)
	return err == nil && json.Unmarshal(text, into) == nil
}
