package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/system/apply"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// repairObjects brings the API's objects in line with the recovered control plane, and creates the missing ones.
// Each repair is retried until it succeeds.
func (r *recoverer) repairObjects(ctx context.Context, step *ui.Step) (err error) {
	retry := func(what string, repair func(context.Context, *ui.Step) error) {
		if err == nil {
			err = wait.Until(ctx, what, poll, step.SetWaitReason, func(ctx context.Context) error { return repair(ctx, step) })
		}
	}
	retry("admission to let the recovery through", r.beginExemptions)
	retry("the former control plane to go", r.deleteFormerNodes)
	retry("this host's Node", r.repairOwnNode)
	retry("the Operations to halt", r.haltOperations)
	retry("the DaemonSets", r.restoreDaemonSets)
	retry("bootlet's own objects", r.createMissing)
	retry("this node's former pods to go", r.deleteOwnPods)
	retry("the leaders' leases", r.releaseLeases)
	retry("the API's addresses", r.publishAddresses)
	return err
}

// restoreDaemonSets gives each control-plane DaemonSet its chosen spec, and creates those that are missing.
func (r *recoverer) restoreDaemonSets(ctx context.Context, step *ui.Step) error {
	sets := r.Client.AppsV1().DaemonSets(names.Namespace)
	for _, name := range names.ControlPlane() {
		s := r.specs[name]
		live, err := sets.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = sets.Create(ctx, s.set, metav1.CreateOptions{})
		} else if err == nil && live.DeletionTimestamp != nil {
			err = fmt.Errorf("DaemonSet %s is still being deleted", name)
		} else if err == nil && s.origin != originDaemonSet {
			err = r.restoreTemplate(ctx, step, live, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreTemplate sets a DaemonSet's pod template to that of s, unless its present template works on another node.
func (r *recoverer) restoreTemplate(ctx context.Context, step *ui.Step, live *appsv1.DaemonSet, s componentSpec) error {
	if works, err := r.worksElsewhere(ctx, live); works || err != nil {
		return err
	}
	wanted := live.DeepCopy()
	wanted.Spec.Template = s.set.Spec.Template
	// The API may still have the very template that the checkpoint was taken from.
	if s.revision != "" {
		var proven appsv1.DaemonSet
		kept, err := r.Client.AppsV1().ControllerRevisions(names.Namespace).Get(ctx, live.Name+"-"+s.revision, metav1.GetOptions{})
		if kube.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && json.Unmarshal(kept.Data.Raw, &proven) == nil {
			wanted.Spec.Template = proven.Spec.Template
		}
	}
	if s.imageReplaced {
		wanted.Spec.Template.Spec.Containers[0].Image = s.settingsImage
	}
	updated, err := r.Client.AppsV1().DaemonSets(names.Namespace).Update(ctx, wanted, metav1.UpdateOptions{})
	if err != nil || updated.Generation == live.Generation {
		return err
	}
	step.Warn(fmt.Sprintf("DaemonSet %s is put back to %s; 'kubectl -n %s rollout history ds/%[1]s' has what it was",
		live.Name, s.origin, names.Namespace))
	if live.Name == names.APIServer {
		return nil
	}
	// A broken pod on any node could hold the leader Lease, and keep the temporary one from working.
	return r.deletePods(ctx, names.Namespace, metav1.ListOptions{LabelSelector: names.AppLabel + "=" + live.Name}, false)
}

// worksElsewhere reports whether the DaemonSet's present template works on another node.
// If so, this node's stale checkpoint or local fault must not roll the whole cluster back.
func (r *recoverer) worksElsewhere(ctx context.Context, live *appsv1.DaemonSet) (bool, error) {
	elsewhere := metav1.ListOptions{LabelSelector: names.AppLabel + "=" + live.Name, FieldSelector: "spec.nodeName!=" + r.Settings.Name}
	pods, podsErr := r.Client.CoreV1().Pods(names.Namespace).List(ctx, elsewhere)
	results, resultsErr := r.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err := errors.Join(podsErr, kube.IgnoreNotFound(resultsErr)); err != nil {
		return false, err
	}
	result, tested := report.ParseLeaderResults(results)[live.Name]
	return (result.Working || !tested) && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return kubeobject.HasCurrentTemplate(&pod, live) && kubeobject.PodReady(&pod)
	}), nil
}

// createMissing creates those of bootlet's objects that the cluster lacks.
// It skips an add-on whose ConfigMap is gone too, since the user has replaced that add-on.
func (r *recoverer) createMissing(ctx context.Context, step *ui.Step) error {
	objects, err := apply.Load(r.Node.Path(workDir, manifest.ManifestsDir))
	if err != nil {
		return wait.Permanent(err)
	}
	for _, addon := range []string{"kube-proxy", "coredns"} {
		if _, err := r.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, addon, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			objects = slices.DeleteFunc(objects, func(o apply.Object) bool { return strings.Contains(o.Source, "/"+addon+".yaml") })
		} else if err != nil {
			return err
		}
	}
	return r.createAbsent(ctx, step, objects)
}

// createAbsent creates those of the objects that the cluster lacks, adapted to this host.
func (r *recoverer) createAbsent(ctx context.Context, step *ui.Step, objects []apply.Object) (err error) {
	if objects, err = apply.Missing(ctx, r.Admin, objects); err != nil {
		return err
	}
	if err := pivot.AdaptManifests(objects, r.kubelet, r.HostInfo); err != nil {
		return wait.Permanent(err)
	}
	return apply.Apply(ctx, r.Admin, objects, step.SetWaitReason)
}

// deleteOwnPods deletes bootlet's pods on this node, so that new ones start with no back-off and no status from another host.
func (r *recoverer) deleteOwnPods(ctx context.Context, _ *ui.Step) error {
	own := strings.Join(append(names.ControlPlane(), names.Kubelet, names.Controller), ",")
	which := metav1.ListOptions{LabelSelector: names.AppLabel + " in (" + own + ")", FieldSelector: "spec.nodeName=" + r.Settings.Name}
	return r.deletePods(ctx, names.Namespace, which, true)
}

// deletePods deletes the selected pods. dead says that they are known not to run, so they get no grace period.
func (r *recoverer) deletePods(ctx context.Context, namespace string, which metav1.ListOptions, dead bool) error {
	pods, err := r.Client.CoreV1().Pods(namespace).List(ctx, which)
	if err != nil {
		return err
	}
	var options metav1.DeleteOptions
	if dead {
		options = *metav1.NewDeleteOptions(0)
	}
	for _, pod := range pods.Items {
		err = errors.Join(err, kube.IgnoreNotFound(r.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)))
	}
	return err
}

// releaseLeases frees the leader Leases that nobody has renewed since this node's control plane was stopped.
func (r *recoverer) releaseLeases(ctx context.Context, _ *ui.Step) error {
	leases := r.Client.CoordinationV1().Leases(names.Namespace)
	for _, name := range []string{names.ControllerManager, names.Scheduler, names.Controller} {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime != nil && lease.Spec.RenewTime.Time.Before(r.stoppedAt) {
			lease.Spec.HolderIdentity = new("")
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		if kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
