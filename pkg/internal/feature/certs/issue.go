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

// authority reads one that can sign now.
func (f files) authority(name string) (pki.Authority, error) {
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

// install writes an authority. The key comes first and decides: whoever reads the pair finishes the rest.
func (f files) install(name string, ca pki.Authority) error {
	if err := f.writePair(name, ca.Pair); err != nil || name != pki.ClusterCA {
		return err
	}
	return f.write(inPKI(pki.SignerFile), pki.Bundle(ca.Signer()), public)
}

// verdict gives the profile with which to issue a leaf anew, if it is wanted.
type verdict func(leaf, held, pki.Authority) (profile pki.Profile, wanted bool)

// unchanged keeps a leaf's names, which may be ahead of the settings that the node has recorded.
func unchanged(l leaf, h held) pki.Profile {
	if h.cert == nil {
		return l.profile
	}
	return pki.ProfileOf(h.cert)
}

// issue signs the leaves that judge wants, and names them. A bad authority or file holds up no other.
func (f files) issue(cluster config.Cluster, judge verdict) (issued []string, err error) {
	var problems []error
	leaves := f.leaves(cluster)
	for _, tree := range pki.Trees(cluster) {
		ca, err := f.authority(tree.File)
		if err == nil {
			err = f.install(tree.File, ca)
		}
		if err != nil {
			problems = append(problems, err)
			continue
		}
		for _, l := range leaves {
			if l.authority != tree.File {
				continue
			}
			if done, err := f.issueOne(l, ca, cluster.Certificates.LeafLifetime.Duration, judge); err != nil {
				problems = append(problems, fmt.Errorf("renew %s: %w", l.path, err))
			} else if done {
				issued = append(issued, l.path)
			}
		}
	}
	return issued, errors.Join(problems...)
}

func (f files) issueOne(l leaf, ca pki.Authority, lifetime time.Duration, judge verdict) (done bool, err error) {
	h, err := f.inspect(l)
	if err != nil {
		return false, err
	}
	profile, wanted := judge(l, h, ca)
	if !wanted {
		return false, nil
	}
	// A key in a file of its own stays, so that a renewal is one write. It does not outlive its authority.
	var key []byte
	if l.keyApart && h.signedBy(ca.Signer()) {
		key = h.pair.Key
	}
	pair, err := ca.Issue(key, profile, f.now(), lifetime)
	if err != nil {
		return false, err
	}
	return true, l.save(pair, ca)
}

// renewDue is what a node does unasked.
func (f files) renewDue(cluster config.Cluster) ([]string, error) {
	return f.issue(cluster, func(l leaf, h held, ca pki.Authority) (pki.Profile, bool) {
		return unchanged(l, h), due(l, h, ca.Signer(), cluster.Node.Name, f.now())
	})
}

// renewBefore also makes the leaves that are missing, and those that another authority signed.
func (f files) renewBefore(cluster config.Cluster, since time.Time) error {
	_, err := f.issue(cluster, func(l leaf, h held, ca pki.Authority) (pki.Profile, bool) {
		return unchanged(l, h), f.outdated(h, since) || !h.signedBy(ca.Signer())
	})
	return err
}

// outdated reports whether a leaf is of no use, or was issued before since.
func (f files) outdated(h held, since time.Time) bool {
	return !h.whole || pki.CheckTime(h.cert, f.now()) != nil || h.issued.Before(since)
}

// ensure makes the leaves and the kubeconfigs say what cluster does. The kubelet's are its own affair.
func (f files) ensure(cluster config.Cluster) error {
	_, err := f.issue(cluster, func(l leaf, h held, ca pki.Authority) (pki.Profile, bool) {
		right, err := ca.Ensure(h.pair, l.profile, f.now(), cluster.Certificates.LeafLifetime.Duration)
		return l.profile, !l.ofKubelet && (err != nil || !bytes.Equal(right.Cert, h.pair.Cert))
	})
	setServer := func(user assetdir.User, entry *clientcmdapi.Cluster) { entry.Server = user.Server }
	return errors.Join(err, f.editKubeconfigs(cluster, setServer))
}
