package agent

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/feature/deadlease"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// leaseSilence exceeds the 2 s between a leader's renewals. Another host may have this one's name, and a clock may be set back, so
// a Lease is only freed if it also goes unrenewed for this long.
const leaseSilence = 3 * time.Second

// releaseDeadLeaseJob returns the job that frees a component's leader Lease once its holder has ended on this node.
func (a *agent) releaseDeadLeaseJob(component string) func(context.Context) error {
	// Every change of a pod triggers the job, and each client has a connection of its own, so one is kept until it fails.
	var client kubernetes.Interface
	return func(ctx context.Context) (err error) {
		admin, isControlPlane := a.adminConfig()
		// The first list of pods triggers this job, so after a boot it is in no backoff when the API returns.
		if _, answered := a.api.Pods(); !isControlPlane || !answered {
			return nil
		}
		if client == nil {
			admin.Timeout = requestTimeout
			created, err := kubernetes.NewForConfig(admin)
			if err != nil {
				return err
			}
			client = created
		}
		if err = a.releaseDeadLease(ctx, client, component); err != nil {
			client = nil // its credential may have been renewed
		}
		return err
	}
}

func (a *agent) releaseDeadLease(ctx context.Context, client kubernetes.Interface, component string) error {
	lease, err := deadlease.Find(ctx, client, a.runtime, component)
	if lease == nil {
		return err
	}
	if err := wait.Sleep(ctx, leaseSilence); err != nil {
		return err
	}
	if err := deadlease.Release(ctx, client, lease); apierrors.IsConflict(err) {
		return nil
	} else if err != nil {
		return err
	}
	a.log.Info("freed the Lease of a leader that has ended", "component", component)
	return nil
}
