package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
)

const rotateAgain = "run 'bootlet certs rotate-ca' again"

func (f files) nextKeys() statefile.File[peer.NextKeys] {
	return peer.NextKeysFile(f.Path(nodestate.PKIDir))
}

func parsePublic(text string) (*x509.Certificate, error) {
	certs := pki.Certificates([]byte(text))
	if len(certs) != 1 || !certs[0].IsCA {
		return nil, hint.Errorf("the rotation's next CA is not one authority's certificate in PEM").Fix(rotateAgain)
	}
	return certs[0], nil
}

// newAuthorities returns the next cluster CA. The keys of a rotation that was given up are replaced.
func (f files) newAuthorities(cluster config.Cluster, id string) (string, error) {
	next, err := f.nextKeys().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", hint.Wrap(err).Fix("remove that file, and %s", rotateAgain)
	}
	if err == nil && next.Rotation == id {
		return string(next.Authorities[pki.ClusterCA].Cert), nil
	}
	next = peer.NextKeys{Rotation: id, Authorities: map[string]pki.Pair{}}
	for _, tree := range pki.Trees(cluster) {
		present, err := f.authority(tree.File)
		if err != nil {
			return "", err
		}
		successor, err := pki.NewSuccessor(tree.Name, f.now(), cluster.Certificates.CALifetime.Duration)
		if err != nil {
			return "", err
		}
		next.Authorities[tree.File] = successor.Pair
		if tree.File == pki.ClusterCA {
			if next.Cross, err = f.crossSign(present, successor); err != nil {
				return "", err
			}
		}
	}
	return string(next.Authorities[pki.ClusterCA].Cert), f.keep(next)
}

func (f files) crossSign(present, successor pki.Authority) ([]byte, error) {
	cross, err := present.CrossSign(successor)
	if err != nil {
		return nil, hint.Errorf("%s cannot be rotated without cutting every running pod off from the API: %w", nodestate.CAFile, err).
			Fix("have its issuer renew it for the same key, or allow it a longer path")
	}
	earlier, err := f.read(inPKI(pki.CrossFile))
	return append(cross, present.Chain(earlier, f.now())...), err
}

func (f files) keep(next peer.NextKeys) error {
	return f.change(func() error { return f.nextKeys().Write(next) })
}

// checkNext wants a whole authority for each tree, and ca as the cluster's.
func checkNext(next peer.NextKeys, cluster config.Cluster, id string, ca *x509.Certificate) error {
	for _, tree := range pki.Trees(cluster) {
		authority, err := pki.LoadAuthority(next.Authorities[tree.File])
		if err != nil {
			return fmt.Errorf("the next %s: %w", tree.Name, err)
		}
		if tree.File == pki.ClusterCA && (next.Rotation != id || !authority.Signer().Equal(ca)) {
			return errors.New("the next keys are those of another rotation")
		}
	}
	return nil
}

// readNext returns the keys of this very rotation.
func (f files) readNext(cluster config.Cluster, id string, ca *x509.Certificate) (peer.NextKeys, error) {
	next, err := f.nextKeys().Read()
	if err == nil {
		err = checkNext(next, cluster, id, ca)
	}
	if err != nil {
		return peer.NextKeys{}, hint.Errorf("this node was not prepared for the rotation: %w", err).Fix(rotateAgain)
	}
	return next, nil
}

// signsWith reports whether ca signs on this node. The other authorities' successors then do too.
func (f files) signsWith(ca *x509.Certificate) bool {
	present, err := f.authority(pki.ClusterCA)
	return err == nil && present.Signer().Equal(ca)
}

// editBundle never makes a bundle of one that cannot be read, which would drop all that it held.
func (f files) editBundle(name string, change func([]byte) []byte) error {
	path := inPKI(name + ".crt")
	bundle, err := f.read(path)
	if err != nil {
		return err
	}
	if len(pki.Certificates(bundle)) == 0 {
		return hint.Errorf("%s is missing or damaged", path).Fix("restore it from another node")
	}
	return f.write(path, change(bundle), public)
}

// trust adds ca behind the authorities of a bundle.
func (f files) trust(name string, ca *x509.Certificate) error {
	return f.editBundle(name, func(bundle []byte) []byte {
		if pki.Holds(bundle, ca) {
			return bundle
		}
		return pki.Bundle(append(pki.Certificates(bundle), ca)...)
	})
}

// trustAll leaves the cluster's for last, since that is how others tell how far a node has come.
func (f files) trustAll(cluster config.Cluster, id string, ca *x509.Certificate) error {
	if !f.signsWith(ca) {
		next, err := f.readNext(cluster, id, ca)
		if err != nil {
			return err
		}
		for _, tree := range slices.Backward(pki.Trees(cluster)) {
			if err := f.trust(tree.File, pki.Certificates(next.Authorities[tree.File].Cert)[0]); err != nil {
				return err
			}
		}
	}
	return f.shareTrust(cluster)
}

// reissue makes the next authorities the signers, and replaces all that the old ones signed.
func (f files) reissue(cluster config.Cluster, id string, ca *x509.Certificate) error {
	if !f.signsWith(ca) {
		if err := f.swap(cluster, id, ca); err != nil {
			return err
		}
	}
	if err := f.renewBefore(cluster, time.Time{}); err != nil {
		return err
	}
	return f.shareTrust(cluster)
}

func (f files) swap(cluster config.Cluster, id string, ca *x509.Certificate) error {
	next, err := f.readNext(cluster, id, ca)
	if err != nil {
		return err
	}
	successors := map[string]pki.Authority{}
	for name, pair := range next.Authorities {
		bundle, err := f.read(inPKI(name + ".crt"))
		if err != nil {
			return err
		}
		if successors[name], err = pki.LoadAuthority(pki.Pair{Cert: bundle, Key: pair.Key}); err != nil {
			return hint.Errorf("%s.crt lacks the next authority", inPKI(name)).Fix(rotateAgain)
		}
		if err := successors[name].CheckTime(f.now()); err != nil {
			return hint.Errorf("the next authority %w", err).Fix("set this machine's clock")
		}
	}
	if err := f.write(inPKI(pki.CrossFile), next.Cross, public); err != nil {
		return err
	}
	for _, tree := range slices.Backward(pki.Trees(cluster)) {
		if err := f.install(tree.File, successors[tree.File]); err != nil {
			return err
		}
	}
	return nil
}
