package certs

import (
	"context"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
)

// RenewDue renews what has expired or is two thirds through its life, and names it. It restarts nothing,
// and does nothing unless this is a control-plane node that bootlet has finished setting up.
func RenewDue(ctx context.Context, settings nodestate.Settings) (renewed []string, err error) {
	cluster, err := keeper(settings)
	if cluster == nil {
		return nil, err
	}
	f := hostFiles()
	err = f.edit(ctx, func() error {
		renewed, err = f.renewDue(*cluster)
		return err
	})
	return renewed, err
}

// keeper is controlPlane, but a node that is adopted or still starting is no error.
func keeper(settings nodestate.Settings) (*config.Cluster, error) {
	if settings.Adoption != nil {
		return nil, nil
	}
	record, err := install.ReadRecord()
	if err != nil || !holdsCA(record) {
		return nil, err
	}
	return &record.Cluster, nil
}

// holdsCA is false until the pivot: up may still replace every file.
func holdsCA(record install.Record) bool {
	return record.ControlPlane || !record.Joined && (record.Phase == install.Pivoted || record.Phase == install.Finished)
}

// CatchUp restarts what runs with a certificate that has been replaced since. It never restarts etcd,
// which takes a turn among the members that only a rotation gives.
func (n Node) CatchUp(ctx context.Context) error {
	cluster, err := keeper(n.Settings)
	if err != nil || n.Settings.Adoption != nil {
		return err
	}
	// A step that is under way restarts them itself, in its own order.
	unlock, err := hostFiles().lock(ctx, restartsLock)
	if err != nil {
		return err
	}
	defer unlock()
	// The kubelet comes first here, so that a container which stays down does not hold it up.
	if err := n.restartKubelet(ctx); err != nil || cluster == nil {
		return err
	}
	var behind []reader
	for _, r := range leaders() {
		stale, _, err := n.copies(ctx, r)
		if err != nil {
			return err
		}
		if len(stale) > 0 {
			behind = append(behind, r)
		}
	}
	return n.refresh(ctx, behind...)
}
