package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// findRepairs returns bootlet's objects that are missing from a cluster whose control plane works on this node. Those are then made
// again, and nothing is stopped. It returns none if anything else may need a recovery.
func (r *recoverer) findRepairs(ctx context.Context) []ownobjects.Ref {
	asksForMore := r.Backup != "" || r.QuorumLost || r.FromBundle != nil || len(r.Sources.Flags) > 0
	if asksForMore || !r.state.ControlPlane || r.state.Unfinished.ID != "" || r.addressChanged() || r.Connect() != nil {
		return nil
	}
	local, err := pivot.ReadAgentReport(r.Node)
	if err != nil || len(status.ControlPlaneProblems(local)) > 0 || kube.CheckReady(ctx, r.Client) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	missing, _ := ownobjects.Missing(ctx, r.Admin) // an API that fails needs a recovery
	return missing
}

// describeRepairs returns the plan of a recovery that only makes objects again.
func (r *recoverer) describeRepairs() string {
	text := "The control plane works, and keeps running. These have been deleted, and are made again:\n"
	for _, ref := range r.repairs {
		text += "  " + ref.String() + "\n"
	}
	return text
}

// repair creates the missing objects from this node's settings, and restarts the controller, whose token or watches may be of
// deleted ones.
func (r *recoverer) repair(ctx context.Context, step *ui.Step) (err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(r.Node.Path(workDir))) }()
	r.kubelet, _ = r.Node.ProvenKubelets().Last()
	if err := r.copyKeysToWorkDir(); err != nil {
		return err
	}
	if err := assetdir.Rebuild(ctx, r.Node.Path(workDir), r.Cluster, time.Now()); err != nil {
		return err
	}
	err = wait.Until(ctx, "bootlet's own objects", poll, step.SetWaitReason, func(ctx context.Context) error {
		return r.createMissing(ctx, step)
	})
	apps := []string{names.Controller}
	for _, ref := range r.repairs {
		// A pod's token ends with its ServiceAccount, also if one of the same name is made.
		if ref.Kind == "ServiceAccount" {
			apps = append(apps, map[string]string{names.KubeProxy: names.KubeProxy, names.CoreDNS: names.DNSService}[ref.Name])
		}
	}
	selector := names.AppLabel + " in (" + strings.Join(slices.DeleteFunc(apps, func(app string) bool { return app == "" }), ",") + ")"
	return cmp.Or(err, r.deletePods(ctx, names.Namespace, metav1.ListOptions{LabelSelector: selector}, false))
}

// waitForController waits until the controller runs on this node, and its Lease has been renewed since.
func (r *recoverer) waitForController(ctx context.Context, step *ui.Step) error {
	own := metav1.ListOptions{LabelSelector: names.AppLabel + "=" + names.Controller, FieldSelector: kube.BoundTo(r.Settings.Name)}
	began := time.Now()
	return wait.Until(ctx, "the controller", 5*poll, step.SetWaitReason, func(ctx context.Context) error {
		pods, podsErr := r.Client.CoreV1().Pods(names.Namespace).List(ctx, own)
		lease, leaseErr := r.Client.CoordinationV1().Leases(names.Namespace).Get(ctx, names.Controller, metav1.GetOptions{})
		if err := cmp.Or(podsErr, leaseErr); err != nil {
			return err
		}
		if len(pods.Items) != 1 || pods.Items[0].DeletionTimestamp != nil || !kubeobject.PodReady(&pods.Items[0]) {
			return errors.New("its pod is not Ready")
		}
		if lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Before(began) || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return errors.New("it has no leader")
		}
		return nil
	})
}

// waitForWorkloads waits until pods reach a Service by its name, on every Ready node if this is a control-plane node. It is the last
// step, so that the recovery is complete even if the pod network or DNS is broken.
func (r *recoverer) waitForWorkloads(ctx context.Context, step *ui.Step) error {
	var err error
	if !r.state.Worker {
		if err = r.Connect(); err == nil {
			err = health.WaitForAllNodes(ctx, r.Client, step.SetWaitReason)
		}
	}
	if err == nil {
		err = r.ProbePod(r.Client).WaitForWorkloads(ctx, step.SetWaitReason)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("the recovery has finished and need not be run again, but workloads do not work yet\n%w", err)
	}
	return err
}
