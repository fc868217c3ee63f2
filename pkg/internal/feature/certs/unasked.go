package certs

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// RenewDue renews what has expired or is two thirds through its life, and names it. It restarts nothing,
// and does nothing unless this is a control-plane node that bootlet has finished setting up.
func (m Manager) RenewDue(ctx context.Context) (renewed []string, err error) {
	cluster, err := m.keeper()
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

// keeper is controlPlane, but a node that is adopted or still starting is no error.
func (m Manager) keeper() (*config.Cluster, error) {
	if m.Settings.Adopted() {
		return nil, nil
	}
	setup, err := m.Node.Setup()
	if err != nil || !holdsCA(setup) {
		return nil, err
	}
	return &setup.Cluster, nil
}

// holdsCA is false until the pivot: up may still replace every file.
func holdsCA(setup nodestate.SetupState) bool {
	return setup.Role() == nodestate.ControlPlane && setup.Phase != nodestate.Started
}

// CatchUp restarts what runs with a certificate that has been replaced since. It never restarts etcd,
// which takes a turn among the members that only a rotation gives.
func (m Manager) CatchUp(ctx context.Context) error {
	cluster, err := m.keeper()
	if err != nil || m.Settings.Adopted() {
		return err
	}
	// A step that is under way restarts them itself, in its own order.
	unlock, err := filesOf(m.Node).lock(ctx, restartsLock)
	if err != nil {
		return err
	}
	defer unlock()
	// The kubelet comes first here, so that a container which stays down does not hold it up.
	if err := m.restartKubelet(ctx); err != nil || cluster == nil {
		return err
	}
	var behind []reader
	for _, r := range leaders() {
		stale, _, err := m.copies(ctx, r)
		if err != nil {
			return err
		}
		if len(stale) > 0 {
			behind = append(behind, r)
		}
	}
	return m.refresh(ctx, behind...)
}
