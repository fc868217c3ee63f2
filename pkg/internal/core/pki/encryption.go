package pki

import (
	"crypto/rand"
	"encoding/json"
	"errors"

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

// NewEncryptionConfig returns an EncryptionConfiguration that encrypts Secrets with a new secretbox key.
func NewEncryptionConfig() ([]byte, error) {
	secret := make([]byte, secretboxKeySize)
	_, _ = rand.Read(secret) // it never returns an error
	return yaml.Marshal(encryptionConfig{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiserver.config.k8s.io/v1", Kind: encryptionKind},
		Resources: []encryptedResources{{
			Resources: []string{"secrets"},
			Providers: []provider{
				{Secretbox: &keyring{Keys: []namedKey{{Name: "key1", Secret: secret}}}},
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
