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

// mendObjects makes the API tell the truth about the control plane, and hold all that it needs.
func (r *run) mendObjects(ctx context.Context, step *ui.Step) (err error) {
	retry := func(what string, repair func(context.Context, *ui.Step) error) {
		if err == nil {
			err = wait.Until(ctx, what, poll, step.Note, func(ctx context.Context) error { return repair(ctx, step) })
		}
	}
	retry("admission to let the recovery through", r.beginExemptions)
	retry("the former control plane to go", r.forgetFormer)
	retry("this host's Node", r.correctNode)
	retry("the Operations to halt", r.haltOperations)
	retry("the DaemonSets", r.putBackDaemonSets)
	retry("bootlet's own objects", r.createMissing)
	retry("this node's former pods to go", r.deleteOwnPods)
	retry("the leaders' leases", r.releaseLeases)
	retry("the API's addresses", r.publishAddresses)
	return err
}

// putBackDaemonSets leaves a DaemonSet as it is only where nothing better is known.
func (r *run) putBackDaemonSets(ctx context.Context, step *ui.Step) error {
	sets := r.Client.AppsV1().DaemonSets(names.Namespace)
	for _, name := range names.ControlPlane() {
		s := r.specs[name]
		live, err := sets.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = sets.Create(ctx, s.set, metav1.CreateOptions{})
		} else if err == nil && live.DeletionTimestamp != nil {
			err = fmt.Errorf("DaemonSet %s is still being deleted", name)
		} else if err == nil && s.origin != ofDaemonSet {
			err = r.putBack(ctx, step, live, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) putBack(ctx context.Context, step *ui.Step, live *appsv1.DaemonSet, s spec) error {
	if works, err := r.worksElsewhere(ctx, live); works || err != nil {
		return err
	}
	wanted := live.DeepCopy()
	wanted.Spec.Template = s.set.Spec.Template
	// The API may still have the very template that the checkpoint was taken from.
	if s.revision != "" {
		var proven appsv1.DaemonSet
		kept, err := r.Client.AppsV1().ControllerRevisions(names.Namespace).Get(ctx, live.Name+"-"+s.revision, metav1.GetOptions{})
		if kube.UnlessGone(err) != nil {
			return err
		} else if err == nil && json.Unmarshal(kept.Data.Raw, &proven) == nil {
			wanted.Spec.Template = proven.Spec.Template
		}
	}
	if s.unavailable {
		wanted.Spec.Template.Spec.Containers[0].Image = s.rendered
	}
	updated, err := r.Client.AppsV1().DaemonSets(names.Namespace).Update(ctx, wanted, metav1.UpdateOptions{})
	if err != nil || updated.Generation == live.Generation {
		return err
	}
	step.Warn(fmt.Sprintf("DaemonSet %s is put back to %s; 'kubectl -n %s rollout history ds/%[1]s' has what it was", live.Name, s.origin, names.Namespace))
	if live.Name == names.APIServer {
		return nil
	}
	// A useless leader on any node would keep the temporary one from its work.
	return r.deletePods(ctx, names.Namespace, metav1.ListOptions{LabelSelector: names.AppLabel + "=" + live.Name}, false)
}

// worksElsewhere keeps one node's stale checkpoint, or a fault of its own, from taking the whole cluster back.
func (r *run) worksElsewhere(ctx context.Context, live *appsv1.DaemonSet) (bool, error) {
	pods, podsErr := r.Client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: names.AppLabel + "=" + live.Name, FieldSelector: "spec.nodeName!=" + r.Settings.Name})
	verdicts, verdictsErr := r.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err := errors.Join(podsErr, kube.UnlessGone(verdictsErr)); err != nil {
		return false, err
	}
	verdict, tested := report.ParseLeaderResults(verdicts)[live.Name]
	return (verdict.Working || !tested) && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return kubeobject.OfPresentTemplate(&pod, live) && kubeobject.PodReady(&pod)
	}), nil
}

// createMissing leaves out an add-on whose ConfigMap is gone too: someone has replaced it.
func (r *run) createMissing(ctx context.Context, step *ui.Step) error {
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
	if objects, err = apply.Missing(ctx, r.Admin, objects); err != nil {
		return err
	}
	if err := pivot.Adapt(objects, r.kubelet, r.Facts); err != nil {
		return wait.Permanent(err)
	}
	return apply.Apply(ctx, r.Admin, objects, step.Note)
}

// deleteOwnPods has new ones made, with no history of failure and no status from another host.
func (r *run) deleteOwnPods(ctx context.Context, _ *ui.Step) error {
	own := strings.Join(append(names.ControlPlane(), names.Kubelet, names.Controller), ",")
	return r.deletePods(ctx, names.Namespace, metav1.ListOptions{LabelSelector: names.AppLabel + " in (" + own + ")", FieldSelector: "spec.nodeName=" + r.Settings.Name}, true)
}

// deletePods waits for no kubelet where the pods are known to be dead.
func (r *run) deletePods(ctx context.Context, namespace string, which metav1.ListOptions, dead bool) error {
	pods, err := r.Client.CoreV1().Pods(namespace).List(ctx, which)
	if err != nil {
		return err
	}
	var options metav1.DeleteOptions
	if dead {
		options = *metav1.NewDeleteOptions(0)
	}
	for _, pod := range pods.Items {
		err = errors.Join(err, kube.UnlessGone(r.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)))
	}
	return err
}

// releaseLeases frees those that nobody has renewed since this node's control plane was stopped.
func (r *run) releaseLeases(ctx context.Context, _ *ui.Step) error {
	leases := r.Client.CoordinationV1().Leases(names.Namespace)
	for _, name := range []string{names.ControllerManager, names.Scheduler, names.Controller} {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime != nil && lease.Spec.RenewTime.Time.Before(r.stoppedAt) {
			lease.Spec.HolderIdentity = new("")
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		if kube.UnlessGone(err) != nil {
			return err
		}
	}
	return nil
}
