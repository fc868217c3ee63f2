package pivot

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/feature/deadlease"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/staticpod"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// isTemporary returns a test of whether a container belongs to this node's temporary pod of a component.
func (p *Pivot) isTemporary(component string) func(cri.Container) bool {
	return func(c cri.Container) bool { return c.PodName == p.temporaryPodName(component) }
}

func (p *Pivot) temporaryPodName(component string) string {
	return names.TemporaryPrefix + component + "-" + p.Settings.Name
}

// RemoveTemporary removes the temporary control plane, and waits until its containers have ended and its Leases are free.
func (p *Pivot) RemoveTemporary(ctx context.Context, step *ui.Step) error {
	return p.waitFor(ctx, step, "the temporary control plane to end", func(ctx context.Context) error {
		// The API server is last, so that the next leaders try for their Leases while it stops.
		for _, component := range []string{names.ControllerManager, names.Scheduler, names.APIServer} {
			if err := p.removeTemporaryPod(ctx, step, component); err != nil {
				return err
			}
		}
		return p.deleteMirrorPods(ctx)
	})
}

// RemoveReplacedLeaders removes the temporary controller manager and scheduler, each once its own pod is proven. That pod tries for
// the Lease only every few seconds, which can then pass while the API server's pod starts.
func (p *Pivot) RemoveReplacedLeaders(ctx context.Context, step *ui.Step, node report.Node) (err error) {
	for _, component := range []string{names.ControllerManager, names.Scheduler} {
		if fsutil.Exists(p.temporaryManifest(component)) && node.Checkpoint(component).Settled {
			err = errors.Join(err, p.removeTemporaryPod(ctx, step, component))
		}
	}
	return err
}

func (p *Pivot) temporaryManifest(component string) string {
	return p.Node.Path(nodestate.StaticPodDir, names.TemporaryPrefix+component+".yaml")
}

// removeTemporaryPod removes one temporary pod's manifest, stops its container, and frees its Lease.
func (p *Pivot) removeTemporaryPod(ctx context.Context, step *ui.Step, component string) error {
	if err := staticpod.Remove(p.temporaryManifest(component), step.Warn); err != nil {
		return err
	}
	if err := p.endTemporaryContainers(ctx, component); err != nil {
		return err
	}
	if component == names.APIServer {
		return nil
	}
	lease, err := deadlease.Find(ctx, p.Client, p.Runtime, component)
	if lease == nil {
		return err
	}
	return deadlease.Release(ctx, p.Client, lease)
}

// endTemporaryContainers ends the containers of a temporary pod whose manifest is gone. It fails if one runs afterwards.
func (p *Pivot) endTemporaryContainers(ctx context.Context, component string) error {
	isTemporary := p.isTemporary(component)
	// A kubelet that has just started may sit on a removed pod for two minutes, waiting for its volumes.
	if err := p.StopContainers(ctx, isTemporary); err != nil {
		return err
	}
	containers, err := p.Runtime.Containers(ctx, names.Namespace)
	for _, c := range containers {
		switch {
		case !isTemporary(c) || c.Exited:
		case c.Running:
			return fmt.Errorf("%s still runs", c.PodName)
		default:
			// It has not started. If a power cut came before its start, it never will, and the kubelet needs a minute to remove it.
			err = errors.Join(err, p.Runtime.Remove(ctx, c.ID))
		}
	}
	return err
}

// deleteMirrorPods deletes the temporary control plane's mirror pods, which the kubelet would only do at its next housekeeping.
func (p *Pivot) deleteMirrorPods(ctx context.Context) error {
	for _, name := range names.ControlPlane() {
		pod := p.temporaryPodName(name)
		if err := kube.IgnoreNotFound(p.Client.CoreV1().Pods(names.Namespace).Delete(ctx, pod, *metav1.NewDeleteOptions(0))); err != nil {
			return err
		}
	}
	return nil
}
