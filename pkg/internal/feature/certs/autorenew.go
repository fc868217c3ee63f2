package certs

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"math"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
)

// Points in a certificate's life, as shares of its lifetime.
const (
	// A leaf is renewed at renewFrom, plus up to renewSpread, so that nodes which were made together do not restart together.
	renewFrom, renewSpread = 2.0 / 3, 1.0 / 12
	// warnShare is when a certificate that is not yet renewed is reported as late.
	warnShare = 0.9
	// kubeletWarnShare is warnShare for the kubelet's certificates, which the kubelet renews by 0.9 at the latest.
	kubeletWarnShare = 0.95
)

// timeAtShare returns the time at which that share of the period from issued to end has passed, in whole seconds.
func timeAtShare(issued, end time.Time, share float64) time.Time {
	return issued.Add(time.Duration(float64(end.Sub(issued)) * share)).Truncate(time.Second).UTC()
}

// renewalShare returns the share of a leaf's lifetime after which this node renews it. It is derived from the node's name.
func renewalShare(nodeName string) float64 {
	return renewFrom + renewSpread*float64(sha256.Sum256([]byte(nodeName))[0])/math.MaxUint8
}

// isRenewalDue reports whether a leaf is to be renewed automatically. A missing or unreadable certificate is left to an administrator.
func isRenewalDue(l leaf, stored storedLeaf, ca *x509.Certificate, nodeName string, now time.Time) bool {
	switch {
	case stored.cert == nil:
		return false
	case !stored.keyMatches || pki.CheckTime(stored.cert, now) != nil:
		return true
	case l.renewedByKubelet:
		return false
	case !stored.signedBy(ca):
		return true
	}
	// A leaf that expires together with its CA cannot be extended.
	return stored.cert.NotAfter.Before(ca.NotAfter) && !now.Before(timeAtShare(stored.issued, stored.cert.NotAfter, renewalShare(nodeName)))
}

// RenewDue renews the leaves that have expired or are two thirds through their life, and returns their paths.
// It restarts nothing, and does nothing unless this is a control-plane node that bootlet has finished setting up.
func (m Manager) RenewDue(ctx context.Context) (renewed []string, err error) {
	cluster, err := m.caHolderConfig()
	if cluster == nil {
		return nil, err
	}
	f := filesOf(m.Node)
	err = f.edit(ctx, func() error {
		renewed, err = f.renewDue(*cluster)
		return err
	})
	return renewed, err
}

// caHolderConfig is controlPlaneConfig, but returns nil and no error on a node that is adopted or has not finished its setup.
func (m Manager) caHolderConfig() (*config.Cluster, error) {
	if m.Settings.Adopted() {
		return nil, nil
	}
	setup, err := m.Node.Setup()
	if err != nil || !holdsCA(setup) {
		return nil, err
	}
	return &setup.Cluster, nil
}

// holdsCA reports whether this is a control-plane node that has finished its pivot. Before that, 'bootlet up' may replace every file.
func holdsCA(setup nodestate.SetupState) bool {
	return setup.Role() == nodestate.ControlPlane && setup.Phase != nodestate.Started
}

// RestartStale restarts the kubelet, controller manager and scheduler if their certificates were replaced after they started.
// It never restarts etcd: members must restart one at a time, and only a CA rotation coordinates that.
func (m Manager) RestartStale(ctx context.Context) error {
	cluster, err := m.caHolderConfig()
	if err != nil || m.Settings.Adopted() {
		return err
	}
	// Wait for a running renewal or rotation step, which restarts the components itself, in its own order.
	unlock, err := filesOf(m.Node).lock(ctx, restartsLock)
	if err != nil {
		return err
	}
	defer unlock()
	// The kubelet comes first here, so that a container which stays down does not delay its restart.
	if err := m.restartStaleKubelet(ctx); err != nil || cluster == nil {
		return err
	}
	var outdated []component
	for _, comp := range managerAndScheduler() {
		stale, _, err := m.findContainers(ctx, comp)
		if err != nil {
			return err
		}
		if len(stale) > 0 {
			outdated = append(outdated, comp)
		}
	}
	return m.restartStaleComponents(ctx, outdated...)
}
