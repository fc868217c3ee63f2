package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	encryptionKind   = "EncryptionConfiguration"
	secretboxKeySize = 32
)

// encryptionConfig is the part of the API server's EncryptionConfiguration that bootlet writes. Importing it would add a large module.
type encryptionConfig struct {
	metav1.TypeMeta
	Resources []encryptedResources `json:"resources"`
}

type encryptedResources struct {
	Resources []string   `json:"resources"`
	Providers []provider `json:"providers"`
}

type provider struct {
	Secretbox *keyring        `json:"secretbox,omitempty"`
	Identity  json.RawMessage `json:"identity,omitempty"`
}

type keyring struct {
	Keys []namedKey `json:"keys"`
}

type namedKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

// EncryptionFile is the EncryptionConfiguration's name in the PKI directory.
const EncryptionFile = "encryption.yaml"

// NewEncryptionKey returns a random key for secretbox.
func NewEncryptionKey() []byte {
	secret := make([]byte, secretboxKeySize)
	_, _ = rand.Read(secret) // it never returns an error
	return secret
}

// NewEncryptionConfig returns an EncryptionConfiguration that encrypts Secrets with a new secretbox key.
func NewEncryptionConfig() ([]byte, error) {
	return yaml.Marshal(encryptionConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: encryptionKind},
		Resources: []encryptedResources{{
			Resources: []string{"secrets"},
			Providers: []provider{
				{Secretbox: &keyring{Keys: []namedKey{{Name: "key1", Secret: NewEncryptionKey()}}}},
				// Secrets that were stored in the clear stay readable.
				{Identity: json.RawMessage("{}")},
			},
		}},
	})
}

// CheckEncryptionConfig refuses a file that is not a complete EncryptionConfiguration. It accepts a user's own, with any provider.
func CheckEncryptionConfig(data []byte) error {
	damaged := errors.New("it is missing, damaged or not an " + encryptionKind) // a decoder's error might quote the key
	var config encryptionConfig
	if yaml.Unmarshal(data, &config) != nil || config.Kind != encryptionKind || len(config.Resources) == 0 {
		return damaged
	}
	for _, group := range config.Resources {
		if len(group.Resources) == 0 || len(group.Providers) == 0 {
			return damaged
		}
		for _, p := range group.Providers {
			if p.Secretbox != nil && (len(p.Secretbox.Keys) == 0 || len(p.Secretbox.Keys[0].Secret) != secretboxKeySize) {
				return damaged
			}
		}
	}
	return nil
}

// ErrOwnEncryption says that an EncryptionConfiguration is not of the form that bootlet writes, so its keys are the user's to rotate.
var ErrOwnEncryption = errors.New("the API server's encryption config is your own, so its keys are left as they are")

// KeyStage is how far a new encryption key has replaced the others.
type KeyStage int

// The stages of a rotation.
const (
	// KeyAccepted reads with the new key too.
	KeyAccepted KeyStage = iota
	// KeyInUse writes with the new key, and still reads with the others.
	KeyInUse
	// KeyAlone has no other key.
	KeyAlone
)

// WithEncryptionKey returns an EncryptionConfiguration in which a key has reached at least that stage.
func WithEncryptionKey(data, secret []byte, stage KeyStage) ([]byte, error) {
	var config encryptionConfig
	if err := CheckEncryptionConfig(data); err != nil {
		return nil, err
	}
	if yaml.UnmarshalStrict(data, &config) != nil || len(config.Resources) != 1 ||
		!slices.Equal(config.Resources[0].Resources, []string{"secrets"}) || config.Resources[0].Providers[0].Secretbox == nil {
		return nil, ErrOwnEncryption
	}
	ring, key := config.Resources[0].Providers[0].Secretbox, namedKey{Name: encryptionKeyName(secret), Secret: secret}
	isIt := func(other namedKey) bool { return other.Name == key.Name }
	switch {
	case stage == KeyAlone:
		ring.Keys = []namedKey{key}
	case stage == KeyInUse:
		ring.Keys = slices.Insert(slices.DeleteFunc(ring.Keys, isIt), 0, key)
	case !slices.ContainsFunc(ring.Keys, isIt):
		ring.Keys = append(ring.Keys, key)
	}
	return yaml.Marshal(config)
}

// encryptionKeyName names a key by its hash, so that every node gives it the same name.
func encryptionKeyName(secret []byte) string { return fmt.Sprintf("key-%.6x", sha256.Sum256(secret)) }

// NeedsOtherKey reports whether a value in etcd is encrypted by secretbox with another key than this one.
func NeedsOtherKey(value, secret []byte) bool {
	name, isSecretbox := bytes.CutPrefix(value, []byte("k8s:enc:secretbox:v1:"))
	return isSecretbox && !bytes.HasPrefix(name, []byte(encryptionKeyName(secret)+":"))
}
