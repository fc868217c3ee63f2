package certs

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// loadAuthority reads a CA and its key, and fails unless the CA is valid at the current time.
func (f nodeFiles) loadAuthority(name string) (pki.Authority, error) {
	pair, err := f.readPair(name)
	if err != nil {
		return pki.Authority{}, err
	}
	ca, err := pki.LoadAuthority(pair)
	if err != nil {
		return ca, hint.Errorf("%s.crt and its key: %w", inPKI(name), err).
			Fix("restore both from a backup, or from another control-plane node")
	}
	if err := ca.CheckTime(f.now()); err != nil {
		return ca, hint.Errorf("%s.crt %w", inPKI(name), err).
			Fix("set this machine's clock: nothing is issued outside the life of its authority")
	}
	return ca, nil
}

// writeAuthority writes a CA's key and bundle, and for the cluster CA the controller manager's signer file.
// The key is written first and selects the signer in the bundle, so that the next renewal completes an interrupted write.
func (f nodeFiles) writeAuthority(name string, ca pki.Authority) error {
	if err := f.writePair(name, ca.Pair); err != nil || name != pki.ClusterCA {
		return err
	}
	return f.write(inPKI(pki.SignerFile), pki.Bundle(ca.Signer()), publicMode)
}

// issueRule reports whether a leaf is to be issued again, and with which profile.
type issueRule func(leaf, storedLeaf, pki.Authority) (profile pki.Profile, wanted bool)

// currentProfile returns the names and usages of the stored certificate, which may be newer than the node's recorded settings.
// Without a certificate, it returns the configured profile.
func currentProfile(l leaf, stored storedLeaf) pki.Profile {
	if stored.cert == nil {
		return l.profile
	}
	return pki.ProfileOf(stored.cert)
}

// issueLeaves issues the leaves that rule selects, and returns their paths. A bad CA or file does not stop the others.
func (f nodeFiles) issueLeaves(cluster config.Cluster, rule issueRule) (issued []string, err error) {
	var problems []error
	leaves := f.leaves(cluster)
	for _, tree := range pki.Trees(cluster) {
		ca, err := f.loadAuthority(tree.File)
		if err == nil {
			err = f.writeAuthority(tree.File, ca)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		for _, l := range leaves {
			if l.authority != tree.File {
				continue
			}
			if done, err := f.issueLeaf(l, ca, cluster.Certificates.LeafLifetime.Duration, rule); err != nil {
				problems = append(problems, fmt.Errorf("renew %s: %w", l.path, err))
			} else if done {
				issued = append(issued, l.path)
			}
		}
	}
	return issued, errors.Join(problems...)
}

// issueLeaf issues and saves one leaf if rule selects it, and reports whether it did.
func (f nodeFiles) issueLeaf(l leaf, ca pki.Authority, lifetime time.Duration, rule issueRule) (done bool, err error) {
	stored, err := f.readLeaf(l)
	if err != nil {
		return false, err
	}
	profile, wanted := rule(l, stored, ca)
	if !wanted {
		return false, nil
	}
	// A key in a separate file is reused, so that a renewal is one atomic write. It is replaced when the CA changes.
	var key []byte
	if l.separateKeyFile && stored.signedBy(ca.Signer()) {
		key = stored.pair.Key
	}
	pair, err := ca.Issue(key, profile, f.now(), lifetime)
	if err != nil {
		return false, err
	}
	return true, l.save(pair, ca)
}

// renewDue renews the leaves that are due for automatic renewal, and returns their paths.
func (f nodeFiles) renewDue(cluster config.Cluster) ([]string, error) {
	return f.issueLeaves(cluster, func(l leaf, stored storedLeaf, ca pki.Authority) (pki.Profile, bool) {
		return currentProfile(l, stored), isRenewalDue(l, stored, ca.Signer(), cluster.Node.Name, f.now())
	})
}

// renewBefore renews the leaves that were issued before since, are missing or invalid, or are signed by another CA.
func (f nodeFiles) renewBefore(cluster config.Cluster, since time.Time) error {
	_, err := f.issueLeaves(cluster, func(l leaf, stored storedLeaf, ca pki.Authority) (pki.Profile, bool) {
		return currentProfile(l, stored), f.isOutdated(stored, since) || !stored.signedBy(ca.Signer())
	})
	return err
}

// isOutdated reports whether a leaf is missing, invalid, or issued before since.
func (f nodeFiles) isOutdated(stored storedLeaf, since time.Time) bool {
	return !stored.keyMatches || pki.CheckTime(stored.cert, f.now()) != nil || stored.issued.Before(since)
}

// ensureLeaves updates the leaves, and the server in each kubeconfig, to match cluster. It skips the kubelet's leaves.
func (f nodeFiles) ensureLeaves(cluster config.Cluster) error {
	_, err := f.issueLeaves(cluster, func(l leaf, stored storedLeaf, ca pki.Authority) (pki.Profile, bool) {
		right, err := ca.Ensure(stored.pair, l.profile, f.now(), cluster.Certificates.LeafLifetime.Duration)
		return l.profile, !l.renewedByKubelet && (err != nil || !bytes.Equal(right.Cert, stored.pair.Cert))
	})
	setServer := func(user assetdir.User, entry *clientcmdapi.Cluster) { entry.Server = user.Server }
	return errors.Join(err, f.editKubeconfigs(cluster, setServer))
}
