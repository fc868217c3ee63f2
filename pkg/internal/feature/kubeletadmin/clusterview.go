// Package kubeletadmin changes the version and config of a cluster's kubelets, and waits for the rollout.
// It needs only the API. 'bootlet kubelet' and the controller's Operations use it.
package kubeletadmin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Admin changes and inspects the kubelets of one cluster.
type Admin struct {
	Client kubernetes.Interface
	// Out receives what was done. Log receives progress and warnings.
	Out, Log io.Writer
	// Allow lists what the drains of this Admin's change may evict, beyond what the cluster's settings allow.
	Allow drain.Allow

	// pollInterval is zero, for the default, except in tests.
	pollInterval time.Duration
}

func (a Admin) printf(format string, args ...any) { _, _ = fmt.Fprintf(a.Out, format+"\n", args...) }
func (a Admin) logf(format string, args ...any)   { _, _ = fmt.Fprintf(a.Log, format+"\n", args...) }

// clusterView holds the API objects that a rollout depends on, as read at one time.
type clusterView struct {
	objects   rollout.Objects
	cluster   rollout.Cluster
	revisions []*appsv1.ControllerRevision
}

// readCluster lists the objects of a clusterView. It lists owners before what they create,
// so that no DaemonSet is newer than the pods that it is compared with.
func (a Admin) readCluster(ctx context.Context) (view clusterView, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot read the cluster: %w", err)
		}
	}()
	core, apps, all := a.Client.CoreV1(), a.Client.AppsV1(), metav1.ListOptions{}
	version, err := a.Client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return view, err
	}
	sets, err := apps.DaemonSets(names.Namespace).List(ctx, all)
	if err != nil {
		return view, err
	}
	revisions, err := apps.ControllerRevisions(names.Namespace).List(ctx, all)
	if err != nil {
		return view, err
	}
	configMaps, err := core.ConfigMaps(names.Namespace).List(ctx, all)
	if err != nil {
		return view, err
	}
	pods, err := core.Pods(names.Namespace).List(ctx, all)
	if err != nil {
		return view, err
	}
	nodes, err := core.Nodes().List(ctx, all)
	if err != nil {
		return view, err
	}
	view.revisions = kubeobject.Pointers(revisions.Items)
	view.objects = rollout.Objects{
		Nodes: kubeobject.Pointers(nodes.Items), Pods: kubeobject.Pointers(pods.Items), DaemonSets: kubeobject.Pointers(sets.Items),
		ConfigMaps: kubeobject.Pointers(configMaps.Items), ServerVersion: version.GitVersion, Now: time.Now(),
	}
	slices.SortFunc(view.objects.Nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	view.cluster = rollout.Observe(view.objects)
	return view, nil
}

// readManagedCluster is readCluster for the start of a command. It fails if bootlet does not manage the cluster's kubelets.
func (a Admin) readManagedCluster(ctx context.Context) (clusterView, error) {
	view, err := a.readCluster(ctx)
	if err != nil {
		return view, hint.Wrap(err).Fix("check that the API is up, and that the kubeconfig is an administrator's")
	}
	if view.daemonSet(names.Kubelet) == nil {
		return view, hint.Errorf("this cluster has no DaemonSet %s/%s", names.Namespace, names.Kubelet).
			Fix("check the kubeconfig, or run 'bootlet adopt' on a node first")
	}
	return view, nil
}

// findByName returns the object with that name, or nil.
func findByName[T metav1.Object](objects []T, name string) (none T) {
	if i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return none
}

func (view clusterView) daemonSet(name string) *appsv1.DaemonSet {
	return findByName(view.objects.DaemonSets, name)
}

// revisionsOf lists a DaemonSet's ControllerRevisions, newest first.
func (view clusterView) revisionsOf(set *appsv1.DaemonSet) []*appsv1.ControllerRevision {
	own := slices.DeleteFunc(slices.Clone(view.revisions), func(r *appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(r, set) })
	slices.SortFunc(own, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) })
	return own
}

// currentRevisionHash returns the hash label of the pods of a DaemonSet's current template.
// It returns "" until the DaemonSet controller has observed that template.
func (view clusterView) currentRevisionHash(set *appsv1.DaemonSet) string {
	history := view.revisionsOf(set)
	if len(history) == 0 || set.Status.ObservedGeneration < set.Generation {
		return ""
	}
	return history[0].Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
}

// controllerRuns reports whether a pod of bootlet's controller is running.
// It ignores pods on a node that has stopped reporting, because their status is stale.
func (view clusterView) controllerRuns() bool {
	return slices.ContainsFunc(view.objects.Pods, func(pod *corev1.Pod) bool {
		if pod.Labels[names.AppLabel] != names.Controller || !hasRunningContainer(pod) {
			return false
		}
		node := findByName(view.objects.Nodes, pod.Spec.NodeName)
		return node != nil && !hasStoppedReporting(node)
	})
}

// notices returns the reasons why no node can make progress: invalid settings, a pause, or no controller.
func (view clusterView) notices() []string {
	var notices []string
	if problem := view.cluster.Settings.Problem; problem != "" {
		notices = append(notices, "rollouts wait until this is fixed: "+ui.SafeLine(problem))
	}
	if view.cluster.Settings.Paused {
		notices = append(notices, "rollouts are paused: 'bootlet kubelet resume' lets them continue")
	}
	if !view.controllerRuns() {
		fix := "see 'bootlet status'"
		if set := view.daemonSet(names.Kubelet); set != nil && set.Labels[names.AdoptedLabel] == "true" {
			fix = "it runs on adopted control-plane nodes, so run 'bootlet adopt' on one"
		}
		notices = append(notices, fmt.Sprintf("no %s pod is running, and rollouts wait for one: %s", names.Controller, fix))
	}
	return notices
}

// hasStoppedReporting reports whether a Node's Ready condition is Unknown.
func hasStoppedReporting(node *corev1.Node) bool {
	ready, _ := kubeobject.NodeReady(node)
	return ready == corev1.ConditionUnknown
}

func kubeletOf(set *appsv1.DaemonSet) *corev1.Container {
	return rollout.KubeletContainer(&set.Spec.Template.Spec)
}

func hasRunningContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
}
