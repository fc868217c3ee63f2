package nodestep

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// nextSettings are the cluster's, around what is this node's own. Only a control-plane node can read them.
func (r *Runner) nextSettings(ctx context.Context) (next config.Cluster, err error) {
	own, err := r.Node.Cluster()
	if err != nil {
		return next, err
	}
	client, err := kube.AdminClient(r.Node, kube.ViaProxy, kube.RequestTimeout)
	if err != nil {
		return next, err
	}
	err = wait.Until(ctx, "the cluster's settings", poll, nil, func(ctx context.Context) error {
		secret, err := client.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
		if err != nil {
			return err
		}
		settings, err := operation.SettingsOf(secret)
		if err != nil {
			return wait.Permanent(err)
		}
		next = settings.Next()
		return nil
	})
	next.Node = own.Node
	next.ReleaseURL, next.CNIReleaseURL = own.ReleaseURL, own.CNIReleaseURL
	next.Etcd.External = own.Etcd.External
	return next, cmp.Or(err, next.Validate())
}

func (r *Runner) configure(ctx context.Context, keys certs.Manager, movesEtcd bool) error {
	// With a trial of etcd under way, the API may be down until that has ended.
	if err := r.judgeEtcd(ctx, r.runEtcd); err != nil {
		return err
	}
	next, err := r.nextSettings(ctx)
	if err != nil {
		return err
	}
	if err := keys.Ensure(ctx, next); err != nil || !movesEtcd {
		return err
	}
	return r.moveEtcd(ctx, next)
}

// recordSettings makes them those that backups, joins and recoveries go by.
func (r *Runner) recordSettings(ctx context.Context) error {
	next, err := r.nextSettings(ctx)
	if err != nil {
		return err
	}
	kept, err := r.Node.Setup()
	if err != nil {
		return err
	}
	kept.Cluster = next
	return r.Node.SetupFile().Write(kept)
}
