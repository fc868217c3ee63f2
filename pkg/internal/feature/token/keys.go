package token

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// Keys holds the settings and key files that a new control-plane node needs from an existing one.
type Keys struct {
	Cluster config.Cluster `json:"cluster"`
	// Files are by their path below /etc/kubernetes/pki.
	Files map[string][]byte `json:"files"`
}

// ReadKeys collects a control-plane node's keys from its PKI directory.
func ReadKeys(dir fs.FS, cluster config.Cluster) (Keys, error) {
	paths, err := fs.Glob(dir, "external-etcd/[^.]*")
	problems := []error{err}
	paths = append(paths, pki.TokenKeyFile, pki.EncryptionFile)
	for _, tree := range pki.Trees(cluster) {
		paths = append(paths, tree.File+".crt", tree.File+".key")
	}
	for _, optional := range []string{pki.CrossFile, pki.AcceptedKeysFile, pki.RetiredKeysFile} {
		if _, err := fs.Stat(dir, optional); !errors.Is(err, fs.ErrNotExist) {
			paths = append(paths, optional)
		}
	}
	keys := Keys{Cluster: cluster, Files: map[string][]byte{}}
	for _, path := range paths {
		keys.Files[path], err = fs.ReadFile(dir, path)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return Keys{}, hint.Errorf("this node's keys are incomplete\n%w", err).Fix("restore them, or run this on another control-plane node")
	}
	return keys, nil
}

// checkCA returns an error unless the keys belong to the cluster whose CA is ca. The kubeconfig may name another cluster.
func (k Keys) checkCA(ca *x509.Certificate) error {
	own, err := pki.Pair{Cert: k.Files[pki.ClusterCA+".crt"], Key: k.Files[pki.ClusterCA+".key"]}.Certificate()
	if err != nil {
		return hint.Errorf("this node's CA: %w", err).Fix("restore it, or run this on another control-plane node")
	}
	if Pin(own) != Pin(ca) {
		return hint.Errorf("this node belongs to another cluster than the kubeconfig does").
			Fix("run this on a control-plane node of that cluster, or name this node's admin.conf with --kubeconfig")
	}
	return nil
}

// Key encrypts and decrypts Keys. It is stored only in the join command, and fmt prints it as asterisks.
type Key struct{ bytes [32]byte }

func newKey() Key {
	var key Key
	_, _ = rand.Read(key.bytes[:])
	return key
}

// ParseKey parses a key in the form that Hex returns.
func ParseKey(text string) (Key, error) {
	var key Key
	data, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(data) != len(key.bytes) {
		return Key{}, hint.Errorf("the key is mistyped: a key is 64 hexadecimal digits").Fix(copyAgain)
	}
	copy(key.bytes[:], data)
	return key, nil
}

// Hex returns the secret key in hexadecimal.
func (k Key) Hex() string { return hex.EncodeToString(k.bytes[:]) }

func (Key) String() string { return "****" }

// GoString hides the key from %#v too.
func (k Key) GoString() string { return k.String() }

func (k Key) gcm() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.bytes[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal encrypts keys with AES-GCM. The result can be decrypted only together with the same token ID.
func (k Key) seal(keys Keys, id string) ([]byte, error) {
	plain, err := json.Marshal(keys)
	if err != nil {
		return nil, err
	}
	gcm, err := k.gcm()
	if err != nil {
		return nil, err
	}
	sealed := gcm.Seal(nil, nil, plain, []byte(id))
	if len(sealed) > corev1.MaxSecretSize {
		return nil, hint.Errorf("the keys and settings take %d bytes, and a Secret holds at most 1 MiB", len(sealed)).
			Fix("remove what does not belong in pki/external-etcd")
	}
	return sealed, nil
}

// open decrypts what seal returned, and checks that no file's path leaves the PKI directory.
func (k Key) open(sealed []byte, id string) (Keys, error) {
	gcm, err := k.gcm()
	if err != nil {
		return Keys{}, err
	}
	plain, err := gcm.Open(nil, nil, sealed, []byte(id))
	if err != nil {
		return Keys{}, hint.Errorf("the key is wrong: it does not open what was sealed for token %s", id).Fix(copyAgain)
	}
	var keys Keys
	// A decoder's error might quote a key.
	if json.Unmarshal(plain, &keys) != nil {
		return Keys{}, hint.Errorf("the sealed keys are in a form that this bootlet cannot read").
			Fix("join with the version of bootlet that made the token")
	}
	for path := range keys.Files {
		if !filepath.IsLocal(path) || path != filepath.Clean(path) || path == "." {
			return Keys{}, hint.Errorf("the sealed keys name %q, which is not a file below the PKI directory", path).
				Fix(makeAnotherForControlPlane)
		}
	}
	return keys, nil
}
