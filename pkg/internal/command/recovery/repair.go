package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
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
	missing, _ := repairsFile(r.Node).Read() // there is none unless a repair was interrupted
	retry := wait.Options{Interval: poll, Timeout: kube.RequestTimeout}
	err = retry.Until(ctx, "bootlet's objects", func(ctx context.Context) error {
		found, err := ownobjects.Missing(ctx, r.Admin)
		missing = append(missing, slices.DeleteFunc(found, func(ref ownobjects.Ref) bool { return slices.Contains(missing, ref) })...)
		return err
	})
	if err != nil {
		return nil // an API that fails needs a recovery
	}
	return missing
}

// repairsFile lists the objects of an unfinished repair. Without it, a second run would find none missing, and stop the control plane.
func repairsFile(node nodestate.Node) statefile.File[[]ownobjects.Ref] {
	return statefile.File[[]ownobjects.Ref]{Dir: node.StateDirs(), Name: "repairs.json", Version: 1}
}

// describeRepairs returns the plan of a recovery that only makes objects again.
func (r *recoverer) describeRepairs() string {
	text := "The control plane works, and keeps running. These have been deleted, and are made again:\n"
	for _, ref := range r.repairs {
		text += "  " + ref.String() + "\n"
	}
	return text
}

// repair makes the missing objects again, with the exemptions of a recovery, and waits for the controller.
func (r *recoverer) repair(ctx context.Context, step *ui.Step) error {
	if err := cmp.Or(repairsFile(r.Node).Write(r.repairs), r.connect()); err != nil {
		return err
	}
	attempt, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	err := wait.Until(attempt, "admission to let the recovery through", poll, step.SetWaitReason, func(ctx context.Context) error {
		return r.beginExemptions(ctx, step)
	})
	if err == nil {
		err = r.recreate(attempt, step)
	}
	if err == nil {
		err = r.waitForController(attempt, step)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		err = hint.Errorf("%w", err).Fix("run 'bootlet recover' again: once nothing is missing, it plans to rebuild the control plane")
	}
	return errors.Join(err, r.endExemptions(ctx, step), repairsFile(r.Node).Remove())
}

// recreate creates the missing objects from this node's settings, and restarts the pods whose token or watches may be of
// deleted ones.
func (r *recoverer) recreate(ctx context.Context, step *ui.Step) (err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(r.Node.Path(workDir))) }()
	r.kubelet, _ = r.Node.ProvenKubelets().Last()
	if err := r.copyKeysToWorkDir(); err != nil {
		return err
	}
	if err := assetdir.Rebuild(ctx, r.Node.Path(workDir), r.Cluster, time.Now()); err != nil {
		return err
	}
	err = wait.Until(ctx, "bootlet's own objects", poll, step.SetWaitReason, func(ctx context.Context) error {
		objects, err := r.loadRepairs(ctx)
		if err != nil {
			return err
		}
		return r.createAbsent(ctx, step, objects)
	})
	if err != nil {
		return err
	}
	return r.restartAffectedPods(ctx)
}

// restartAffectedPods restarts the controller, and an add-on whose ServiceAccount was made again, since a pod's token ends with
// its account. CoreDNS is rolled, so that DNS stays. kube-proxy's rules outlast its pods.
func (r *recoverer) restartAffectedPods(ctx context.Context) error {
	lostAccount := func(name string) bool {
		return slices.ContainsFunc(r.repairs, func(ref ownobjects.Ref) bool { return ref.Kind == "ServiceAccount" && ref.Name == name })
	}
	apps := names.Controller
	if lostAccount(names.KubeProxy) {
		apps += "," + names.KubeProxy
	}
	err := r.deletePods(ctx, names.Namespace, metav1.ListOptions{LabelSelector: names.AppLabel + " in (" + apps + ")"}, false)
	if err != nil || !lostAccount(names.CoreDNS) {
		return err
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`,
		time.Now().Format(time.RFC3339))
	_, err = r.Client.AppsV1().Deployments(names.Namespace).Patch(ctx, names.CoreDNS, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// loadRepairs returns the manifests of just the planned objects. An add-on's ConfigMap gets the content that was last proven.
func (r *recoverer) loadRepairs(ctx context.Context) ([]apply.Object, error) {
	objects, err := apply.Load(r.Node.Path(workDir, manifest.ManifestsDir))
	if err != nil {
		return nil, wait.Permanent(err)
	}
	objects = slices.DeleteFunc(objects, func(o apply.Object) bool {
		return !slices.ContainsFunc(r.repairs, func(ref ownobjects.Ref) bool {
			return ref.Kind == o.GetKind() && ref.Namespace == o.GetNamespace() && ref.Name == o.GetName()
		})
	})
	records, err := r.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.AddonsConfigMap, metav1.GetOptions{})
	err = kube.IgnoreNotFound(err)
	for _, o := range objects {
		if proven := addon.ParseRecord(records, o.GetName()).Proven; proven != nil && o.GetKind() == "ConfigMap" {
			err = errors.Join(err, unstructured.SetNestedStringMap(o.Object, proven.Config, "data"))
		}
	}
	return objects, err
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
