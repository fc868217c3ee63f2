package certs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

const rotateKeysAgain = "abort this Operation, and run 'bootlet certs rotate-keys' again"

// KeyRotation identifies a rotation of the keys that encrypt Secrets and sign tokens.
type KeyRotation struct {
	// ID is the Operation's UID, and KeyID the pki.KeyID of the new key for tokens.
	ID, KeyID string
}

// check returns an error unless next holds this rotation's keys.
func (r KeyRotation) check(next peer.NextKeys) error {
	public, err := pki.PublicKey(next.TokenKey)
	if err != nil || next.Rotation != r.ID || pki.KeyID(public) != r.KeyID || len(next.EncryptionKey) == 0 {
		return errors.New("the next keys are those of another rotation")
	}
	return nil
}

// NewKeys creates the keys of rotation id on this control-plane node, unless they exist, and returns their KeyID.
// It returns pki.ErrOwnEncryption with the ID if only the key for tokens will be rotated.
func (m Manager) NewKeys(ctx context.Context, id string) (keyID string, err error) {
	f := filesOf(m.Node)
	err = f.edit(ctx, func() error {
		next, err := f.nextKeysFile().Read()
		if err != nil || next.Rotation != id {
			next = peer.NextKeys{Rotation: id, EncryptionKey: pki.NewEncryptionKey()}
			if next.TokenKey, err = pki.NewKey(); err != nil {
				return err
			}
		}
		public, err := pki.PublicKey(next.TokenKey)
		if err := errors.Join(err, f.writeNextKeys(next)); err != nil {
			return err
		}
		keyID = pki.KeyID(public)
		_, err = f.encryptionAt(next, pki.KeyAccepted)
		return err
	})
	return keyID, err
}

// AcceptKeys gets a rotation's keys, and adds them to those that the API server reads with at its next start.
func (m Manager) AcceptKeys(ctx context.Context, r KeyRotation) error {
	f := filesOf(m.Node)
	if _, err := f.keysOf(r); err != nil {
		if r.KeyID == "" {
			return hint.Errorf("there are no new keys, since the step that makes them was skipped").Fix(rotateKeysAgain)
		}
		if err := m.downloadNextKeys(ctx, r.ID, r.check); err != nil {
			return err
		}
	}
	return f.edit(ctx, func() error { return f.advanceKeys(r, pki.KeyAccepted) })
}

// UseKeys makes the API server write with a rotation's keys from its next start.
func (m Manager) UseKeys(ctx context.Context, r KeyRotation) error {
	f := filesOf(m.Node)
	return f.edit(ctx, func() error { return f.advanceKeys(r, pki.KeyInUse) })
}

// DropOldKeys leaves only a rotation's keys. It refuses while etcd holds a Secret that needs another.
func (m Manager) DropOldKeys(ctx context.Context, r KeyRotation) error {
	f := filesOf(m.Node)
	next, err := f.keysOf(r)
	if err != nil {
		// The rotation's file is removed last.
		if accepted, _ := f.read(inPKI(pki.AcceptedKeysFile)); r.KeyID != "" && pki.KeyID(accepted) == r.KeyID {
			return nil
		}
		return err
	}
	if _, err := f.encryptionAt(next, pki.KeyAlone); !errors.Is(err, pki.ErrOwnEncryption) {
		if err := m.checkSecretsUse(ctx, next.EncryptionKey); err != nil {
			return err
		}
	}
	return f.edit(ctx, func() error {
		if err := f.advanceKeys(r, pki.KeyAlone); err != nil {
			return err
		}
		return f.removeNextKeys()
	})
}

// checkSecretsUse reads the stored Secrets in etcd itself, since the API does not tell which key each needs.
func (m Manager) checkSecretsUse(ctx context.Context, key []byte) error {
	cluster, err := m.Node.Cluster()
	if err != nil {
		return err
	}
	client, err := etcd.DialOwn(m.Node, cluster)
	if err != nil {
		return err
	}
	return client.Walk(ctx, cluster.EtcdPrefix()+"/secrets/", etcd.WithValues, func(path string, value []byte) error {
		if pki.NeedsOtherKey(value, key) {
			return hint.Errorf("the old keys stay, since %s still needs one of them", path).Fix(rotateKeysAgain)
		}
		return nil
	})
}

func (f nodeFiles) keysOf(r KeyRotation) (peer.NextKeys, error) {
	next, err := f.nextKeysFile().Read()
	if err == nil {
		err = r.check(next)
	}
	if err != nil {
		return next, hint.Errorf("this node was not prepared for the rotation: %w", err).Fix(rotateKeysAgain)
	}
	return next, nil
}

// encryptionAt returns the node's EncryptionConfiguration, with the next key at that stage.
func (f nodeFiles) encryptionAt(next peer.NextKeys, stage pki.KeyStage) ([]byte, error) {
	path := inPKI(pki.EncryptionFile)
	cluster, _ := f.Cluster() // an Operation's earlier steps have read it
	if own, given := cmdline.Flags(cluster.APIServer.ExtraArgs).Get("encryption-provider-config"); given && own != path {
		return nil, pki.ErrOwnEncryption
	}
	present, err := f.read(path)
	if err != nil {
		return nil, err
	}
	changed, err := pki.WithEncryptionKey(present, next.EncryptionKey, stage)
	if err != nil && !errors.Is(err, pki.ErrOwnEncryption) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return changed, err
}

// advanceKeys brings the files of both keys to a stage. After each write, the API server accepts the tokens that it signs.
func (f nodeFiles) advanceKeys(r KeyRotation, stage pki.KeyStage) error {
	next, err := f.keysOf(r)
	if err != nil {
		return err
	}
	public, publicErr := pki.PublicKey(next.TokenKey)
	accepted, acceptedErr := f.read(inPKI(pki.AcceptedKeysFile))
	retired, retiredErr := f.read(inPKI(pki.RetiredKeysFile))
	encryption, encryptionErr := f.encryptionAt(next, stage)
	if errors.Is(encryptionErr, pki.ErrOwnEncryption) {
		encryptionErr = nil
	}
	err = errors.Join(publicErr, acceptedErr, retiredErr, encryptionErr)
	write := func(needed bool, name string, data []byte, mode fs.FileMode) {
		if needed && err == nil {
			err = f.write(inPKI(name), data, mode)
		}
	}
	write(encryption != nil, pki.EncryptionFile, encryption, privateMode)
	write(true, pki.AcceptedKeysFile, pki.JoinKeys(accepted, public), publicMode)
	write(stage >= pki.KeyInUse, pki.TokenKeyFile, next.TokenKey, privateMode)
	write(stage == pki.KeyAlone, pki.RetiredKeysFile, pki.JoinKeys(retired, accepted), publicMode)
	write(stage == pki.KeyAlone, pki.AcceptedKeysFile, public, publicMode)
	return err
}
