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

func (f nodeFiles) nextKeysFile() statefile.File[peer.NextKeys] {
	return peer.NextKeysFile(f.Path(nodestate.PKIDir))
}

func parseNextCA(text string) (*x509.Certificate, error) {
	certs := pki.Certificates([]byte(text))
	if len(certs) != 1 || !certs[0].IsCA {
		return nil, hint.Errorf("the rotation's next CA is not one authority's certificate in PEM").Fix(rotateAgain)
	}
	return certs[0], nil
}

// newAuthorities creates and stores the next CAs of rotation id, unless they exist, and returns the next cluster CA in PEM.
// It replaces the keys of an abandoned rotation.
func (f nodeFiles) newAuthorities(cluster config.Cluster, id string) (string, error) {
	next, err := f.nextKeysFile().Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", hint.Wrap(err).Fix("remove that file, and %s", rotateAgain)
	}
	if err == nil && next.Rotation == id {
		return string(next.Authorities[pki.ClusterCA].Cert), nil
	}
	next = peer.NextKeys{Rotation: id, Authorities: map[string]pki.Pair{}}
	for _, tree := range pki.Trees(cluster) {
		current, err := f.loadAuthority(tree.File)
		if err != nil {
			return "", err
		}
		nextCA, err := pki.NewRotationAuthority(tree.Name, f.now(), cluster.Certificates.CALifetime.Duration)
		if err != nil {
			return "", err
		}
		next.Authorities[tree.File] = nextCA.Pair
		if tree.File == pki.ClusterCA {
			if next.Cross, err = f.crossSign(current, nextCA); err != nil {
				return "", err
			}
		}
	}
	return string(next.Authorities[pki.ClusterCA].Cert), f.writeNextKeys(next)
}

// crossSign returns the next CA signed by the current one, followed by the chain from earlier rotations.
// With this chain, running pods that trust only an old CA can still verify the API server.
func (f nodeFiles) crossSign(current, nextCA pki.Authority) ([]byte, error) {
	cross, err := current.CrossSign(nextCA)
	if err != nil {
		return nil, hint.Errorf("%s cannot be rotated without cutting every running pod off from the API: %w", nodestate.CAFile, err).
			Fix("have its issuer renew it for the same key, or allow it a longer path")
	}
	earlier, err := f.read(inPKI(pki.CrossFile))
	return append(cross, current.Chain(earlier, f.now())...), err
}

func (f nodeFiles) writeNextKeys(next peer.NextKeys) error {
	return f.change(func() error { return f.nextKeysFile().Write(next) })
}

// checkNextKeys returns an error unless next belongs to rotation id, has a valid pair for each CA, and has ca as the cluster CA.
func checkNextKeys(next peer.NextKeys, cluster config.Cluster, id string, ca *x509.Certificate) error {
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

// readNextKeys returns the stored keys of the next CAs, and fails unless they belong to rotation id.
func (f nodeFiles) readNextKeys(cluster config.Cluster, id string, ca *x509.Certificate) (peer.NextKeys, error) {
	next, err := f.nextKeysFile().Read()
	if err == nil {
		err = checkNextKeys(next, cluster, id, ca)
	}
	if err != nil {
		return peer.NextKeys{}, hint.Errorf("this node was not prepared for the rotation: %w", err).Fix(rotateAgain)
	}
	return next, nil
}

// signsWith reports whether ca is this node's cluster signer. If so, the other CAs have been switched too.
func (f nodeFiles) signsWith(ca *x509.Certificate) bool {
	current, err := f.loadAuthority(pki.ClusterCA)
	return err == nil && current.Signer().Equal(ca)
}

// editBundle applies change to a CA bundle. It refuses a missing or damaged bundle, because the result would lack its CAs.
func (f nodeFiles) editBundle(name string, change func([]byte) []byte) error {
	path := inPKI(name + ".crt")
	bundle, err := f.read(path)
	if err != nil {
		return err
	}
	if len(pki.Certificates(bundle)) == 0 {
		return hint.Errorf("%s is missing or damaged", path).Fix("restore it from another node")
	}
	return f.write(path, change(bundle), publicMode)
}

// addToBundle appends ca to a CA bundle, unless the bundle has it.
func (f nodeFiles) addToBundle(name string, ca *x509.Certificate) error {
	return f.editBundle(name, func(bundle []byte) []byte {
		if pki.BundleContains(bundle, ca) {
			return bundle
		}
		return pki.Bundle(append(pki.Certificates(bundle), ca)...)
	})
}

// trustNextCAs adds each next CA to its bundle, and updates the kubeconfigs.
// The cluster CA comes last, because other nodes read a node's progress from that bundle.
func (f nodeFiles) trustNextCAs(cluster config.Cluster, id string, ca *x509.Certificate) error {
	if !f.signsWith(ca) {
		next, err := f.readNextKeys(cluster, id, ca)
		if err != nil {
			return err
		}
		for _, tree := range slices.Backward(pki.Trees(cluster)) {
			if err := f.addToBundle(tree.File, pki.Certificates(next.Authorities[tree.File].Cert)[0]); err != nil {
				return err
			}
		}
	}
	return f.copyCAsToKubeconfigs(cluster)
}

// reissue makes the next CAs the signers, and replaces every leaf that the old ones signed.
func (f nodeFiles) reissue(cluster config.Cluster, id string, ca *x509.Certificate) error {
	if !f.signsWith(ca) {
		if err := f.switchSigners(cluster, id, ca); err != nil {
			return err
		}
	}
	if err := f.renewBefore(cluster, time.Time{}); err != nil {
		return err
	}
	return f.copyCAsToKubeconfigs(cluster)
}

// switchSigners replaces each CA's key with the next CA's key, the cluster CA's last. It checks all of them first.
func (f nodeFiles) switchSigners(cluster config.Cluster, id string, ca *x509.Certificate) error {
	next, err := f.readNextKeys(cluster, id, ca)
	if err != nil {
		return err
	}
	nextCAs := map[string]pki.Authority{}
	for name, pair := range next.Authorities {
		bundle, err := f.read(inPKI(name + ".crt"))
		if err != nil {
			return err
		}
		if nextCAs[name], err = pki.LoadAuthority(pki.Pair{Cert: bundle, Key: pair.Key}); err != nil {
			return hint.Errorf("%s.crt lacks the next authority", inPKI(name)).Fix(rotateAgain)
		}
		if err := nextCAs[name].CheckTime(f.now()); err != nil {
			return hint.Errorf("the next authority %w", err).Fix("set this machine's clock")
		}
	}
	if err := f.write(inPKI(pki.CrossFile), next.Cross, publicMode); err != nil {
		return err
	}
	for _, tree := range slices.Backward(pki.Trees(cluster)) {
		if err := f.writeAuthority(tree.File, nextCAs[tree.File]); err != nil {
			return err
		}
	}
	return nil
}
