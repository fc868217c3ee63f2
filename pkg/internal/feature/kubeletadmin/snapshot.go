// Package kubeletadmin is what an administrator does to a cluster's kubelets: it changes their version and config, and follows the rollout.
// It needs only the API.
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
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// Admin acts on one cluster.
type Admin struct {
	Client kubernetes.Interface
	// Out takes what was done; Log, progress and warnings.
	Out, Log io.Writer
	// Allow adds to the cluster's settings, for the drains of the change that a command makes.
	Allow drain.Allow

	// Zero means the default.
	poll time.Duration
}

func (a Admin) say(format string, args ...any) { _, _ = fmt.Fprintf(a.Out, format+"\n", args...) }
func (a Admin) log(format string, args ...any) { _, _ = fmt.Fprintf(a.Log, format+"\n", args...) }

// snapshot is one reading of the API.
type snapshot struct {
	objects   rollout.Objects
	cluster   rollout.Cluster
	revisions []*appsv1.ControllerRevision
}

// read takes each kind before those that follow from it, so that no DaemonSet is newer than the pods that it is compared with.
func (a Admin) read(ctx context.Context) (s snapshot, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot read the cluster: %w", err)
		}
	}()
	core, apps, all := a.Client.CoreV1(), a.Client.AppsV1(), metav1.ListOptions{}
	version, err := a.Client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return s, err
	}
	sets, err := apps.DaemonSets(names.Namespace).List(ctx, all)
	if err != nil {
		return s, err
	}
	revisions, err := apps.ControllerRevisions(names.Namespace).List(ctx, all)
	if err != nil {
		return s, err
	}
	configMaps, err := core.ConfigMaps(names.Namespace).List(ctx, all)
	if err != nil {
		return s, err
	}
	pods, err := core.Pods(names.Namespace).List(ctx, all)
	if err != nil {
		return s, err
	}
	nodes, err := core.Nodes().List(ctx, all)
	if err != nil {
		return s, err
	}
	s.revisions, s.objects = pointers(revisions.Items), rollout.Objects{
		Nodes: pointers(nodes.Items), Pods: pointers(pods.Items), DaemonSets: pointers(sets.Items),
		ConfigMaps: pointers(configMaps.Items), ServerVersion: version.GitVersion,
	}
	slices.SortFunc(s.objects.Nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	s.objects.Now = time.Now()
	s.cluster = rollout.Observe(s.objects)
	return s, nil
}

// survey is a command's first reading. It refuses a cluster whose kubelets are not bootlet's.
func (a Admin) survey(ctx context.Context) (snapshot, error) {
	s, err := a.read(ctx)
	if err != nil {
		return s, fmt.Errorf("%w\ncheck that the API is up, and that the kubeconfig is an administrator's", err)
	}
	if s.set(names.Kubelet) == nil {
		return s, fmt.Errorf("this cluster has no DaemonSet %s/%s\ncheck the kubeconfig, or run 'bootlet adopt' on a node first", names.Namespace, names.Kubelet)
	}
	return s, nil
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

// named is nil where there is none.
func named[T metav1.Object](objects []T, name string) (none T) {
	if i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return none
}

func (s snapshot) set(name string) *appsv1.DaemonSet { return named(s.objects.DaemonSets, name) }

// history lists a DaemonSet's revisions, newest first.
func (s snapshot) history(set *appsv1.DaemonSet) []*appsv1.ControllerRevision {
	own := slices.DeleteFunc(slices.Clone(s.revisions), func(r *appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(r, set) })
	slices.SortFunc(own, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(b.Revision, a.Revision) })
	return own
}

// currentHash is what the pods of a DaemonSet's present template carry. It is empty until Kubernetes has seen that template.
func (s snapshot) currentHash(set *appsv1.DaemonSet) string {
	history := s.history(set)
	if len(history) == 0 || set.Status.ObservedGeneration < set.Generation {
		return ""
	}
	return history[0].Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
}

// controllerRuns does not believe the pods of a silent node, whose status stays as it was.
func (s snapshot) controllerRuns() bool {
	return slices.ContainsFunc(s.objects.Pods, func(pod *corev1.Pod) bool {
		if pod.Labels[names.AppLabel] != names.Controller || !runs(pod) {
			return false
		}
		node := named(s.objects.Nodes, pod.Spec.NodeName)
		return node != nil && !isAway(node)
	})
}

// notices say what holds up every node.
func (s snapshot) notices() []string {
	var notices []string
	if problem := s.cluster.Settings.Problem; problem != "" {
		notices = append(notices, "rollouts wait until this is mended: "+ui.SafeLine(problem))
	}
	if s.cluster.Settings.Paused {
		notices = append(notices, "rollouts are paused: 'bootlet kubelet resume' lets them go on")
	}
	if !s.controllerRuns() {
		fix := "see 'bootlet status'"
		if set := s.set(names.Kubelet); set != nil && set.Labels[names.AdoptedLabel] == "true" {
			fix = "it runs on adopted control-plane nodes, so run 'bootlet adopt' on one"
		}
		notices = append(notices, fmt.Sprintf("no %s pod is running, and rollouts wait for one: %s", names.Controller, fix))
	}
	return notices
}

func isAway(node *corev1.Node) bool {
	ready, _ := kubeobject.NodeReady(node)
	return ready == corev1.ConditionUnknown
}

func runs(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
}
