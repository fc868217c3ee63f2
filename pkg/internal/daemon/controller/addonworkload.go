package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
)

// addonWorkload is kube-proxy's DaemonSet or CoreDNS's Deployment.
type addonWorkload struct {
	object metav1.Object
	// template points into object, which update writes back.
	template *corev1.PodTemplateSpec
	update   func(context.Context) error
	selector string
	// observed has the fields that come from the workload's status.
	observed addon.Observation
	// currentLabel returns the label and the value that the pods of the present template have.
	currentLabel func(context.Context) (key, value string, err error)
}

// watchWorkload calls changed when the workload's spec changes.
func (g *addonGuard) watchWorkload(ctx context.Context, changed func()) {
	query := kube.Query{Client: g.client.AppsV1().RESTClient(), Namespace: names.Namespace, Fields: kube.ByName(g.name)}
	generationOf := func(meta metav1.ObjectMeta) metav1.ObjectMeta {
		kept := identityOf(meta)
		kept.Generation = meta.Generation
		return kept
	}
	if g.name == names.KubeProxy {
		query.Resource = "daemonsets"
		trim := func(set *appsv1.DaemonSet) *appsv1.DaemonSet {
			return &appsv1.DaemonSet{ObjectMeta: generationOf(set.ObjectMeta)}
		}
		kube.WatchTrimmed(ctx, query, &appsv1.DaemonSet{}, trim, changed)
		return
	}
	query.Resource = "deployments"
	trim := func(d *appsv1.Deployment) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: generationOf(d.ObjectMeta)}
	}
	kube.WatchTrimmed(ctx, query, &appsv1.Deployment{}, trim, changed)
}

func (g *addonGuard) readWorkload(ctx context.Context) (addonWorkload, error) {
	if g.name == names.KubeProxy {
		return g.readDaemonSet(ctx)
	}
	return g.readDeployment(ctx)
}

func (g *addonGuard) readDaemonSet(ctx context.Context) (addonWorkload, error) {
	client := g.client.AppsV1().DaemonSets(names.Namespace)
	set, err := client.Get(ctx, g.name, metav1.GetOptions{})
	if err != nil {
		return addonWorkload{}, err
	}
	rolledOut, _ := status.RolledOut(*set)
	return addonWorkload{
		object: set, template: &set.Spec.Template, selector: metav1.FormatLabelSelector(set.Spec.Selector),
		observed: addon.Observation{
			Observed: set.Status.ObservedGeneration >= set.Generation, RolledOut: rolledOut,
			Lacking:     set.Status.CurrentNumberScheduled < set.Status.DesiredNumberScheduled,
			RollsByNode: set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType,
		},
		update: func(ctx context.Context) error {
			_, err := client.Update(ctx, set, metav1.UpdateOptions{})
			return err
		},
		currentLabel: func(context.Context) (string, string, error) {
			return "pod-template-generation", set.Annotations[appsv1.DeprecatedTemplateGeneration], nil
		},
	}, nil
}

func (g *addonGuard) readDeployment(ctx context.Context) (addonWorkload, error) {
	const revision = "deployment.kubernetes.io/revision"
	client := g.client.AppsV1().Deployments(names.Namespace)
	d, err := client.Get(ctx, g.name, metav1.GetOptions{})
	if err != nil {
		return addonWorkload{}, err
	}
	selector := metav1.FormatLabelSelector(d.Spec.Selector)
	lacking := slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
	})
	return addonWorkload{
		object: d, template: &d.Spec.Template, selector: selector,
		// A paused Deployment makes no pod of a new template.
		observed: addon.Observation{Observed: d.Status.ObservedGeneration >= d.Generation && !d.Spec.Paused, Lacking: lacking},
		update: func(ctx context.Context) error {
			_, err := client.Update(ctx, d, metav1.UpdateOptions{})
			return err
		},
		currentLabel: func(ctx context.Context) (key, value string, err error) {
			sets, err := g.client.AppsV1().ReplicaSets(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
			if err != nil {
				return "", "", err
			}
			for _, set := range sets.Items {
				if metav1.IsControlledBy(&set, d) && set.Annotations[revision] == d.Annotations[revision] {
					value = set.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
				}
			}
			return appsv1.DefaultDeploymentUniqueLabelKey, value, nil
		},
	}, nil
}

// readPods returns the workload's pods, without those that have ended or are on a node that is away.
// It reports whether there is such a node.
func (g *addonGuard) readPods(ctx context.Context, w addonWorkload) (pods []addon.Pod, away bool, _ error) {
	key, value, labelErr := w.currentLabel(ctx)
	list, listErr := g.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{LabelSelector: w.selector})
	if err := cmp.Or(labelErr, listErr); err != nil {
		return nil, false, err
	}
	for _, pod := range list.Items {
		if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		read := addon.ReadPod(&pod, pod.Labels[key] == value, time.Now())
		// A node that is away makes its pods not Ready, so only those cost a request.
		if !read.Works && read.Node != "" {
			node, err := g.client.CoreV1().Nodes().Get(ctx, read.Node, metav1.GetOptions{ResourceVersion: "0"})
			if apierrors.IsNotFound(err) || err == nil && rollout.IsAway(node) {
				away = true
				continue
			} else if err != nil {
				return nil, false, err
			}
		}
		pods = append(pods, read)
	}
	return pods, away, nil
}
