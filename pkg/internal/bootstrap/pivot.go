package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/apply"
	"github.com/bootlet/bootlet/pkg/internal/await"
	"github.com/bootlet/bootlet/pkg/internal/names"
	"github.com/bootlet/bootlet/pkg/internal/progress"
	"github.com/bootlet/bootlet/pkg/internal/report"
	"github.com/bootlet/bootlet/pkg/internal/status"
)

func (r *run) applyManifests(ctx context.Context, step *progress.Step) error {
	if err := adapt(r.objects, r.kubelet, r.Facts); err != nil {
		return err
	}
	if err := await.Until(ctx, "the Services' addresses", poll, step.Note, r.freeOrphanedAddresses); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return apply.Apply(ctx, r.admin, r.objects, step.Note) })
	tasks.Go(func() error {
		return await.Until(ctx, "the node to register", poll, nil, func(ctx context.Context) error { return r.LabelControlPlane(ctx, r.client) })
	})
	return tasks.Wait()
}

// freeOrphanedAddresses undoes half a creation. An API server reserves a Service's address before it stores
// the Service. After a power cut in between, it refuses that Service for minutes.
func (r *run) freeOrphanedAddresses(ctx context.Context) error {
	addresses := r.client.NetworkingV1().IPAddresses()
	list, err := addresses.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil // before 1.33 there are no such objects
	} else if err != nil {
		return err
	}
	for _, address := range list.Items {
		parent := address.Spec.ParentRef
		if parent == nil || !slices.ContainsFunc(r.objects, func(o apply.Object) bool {
			return o.GetKind() == "Service" && o.GetName() == parent.Name && cmp.Or(o.GetNamespace(), metav1.NamespaceDefault) == parent.Namespace
		}) {
			continue
		}
		_, err := r.client.CoreV1().Services(parent.Namespace).Get(ctx, parent.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			err = addresses.Delete(ctx, address.Name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitProof believes only this node's agent: the API may show pods that run elsewhere, or no longer run.
func (r *run) awaitProof(ctx context.Context, step *progress.Step) error {
	err := await.Until(ctx, "the self-hosted pods to be proven and checkpointed", poll, step.Note, func(context.Context) error {
		local, err := report.File().Read()
		if err != nil || !local.Agent.Alive() {
			return errors.New("the agent has not reported: see journalctl -u bootlet")
		}
		return joined(append(status.ControlPlaneProblems(local.Node), status.KubeletProblems(local.Kubelet)...))
	})
	if err != nil && errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return errors.Join(err, r.waitingPods(context.WithoutCancel(ctx)))
	}
	return err
}

// waitingPods says why pods have not started, which no log shows.
func (r *run) waitingPods(ctx context.Context) error {
	pods, err := r.client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Running"})
	if err != nil {
		return err
	}
	var reasons []string
	for _, pod := range pods.Items {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				reasons = append(reasons, fmt.Sprintf("pod %s: %s", pod.Name, condition.Message))
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				reasons = append(reasons, fmt.Sprintf("pod %s: %s %s", pod.Name, waiting.Reason, waiting.Message))
			}
		}
	}
	return joined(reasons)
}

func joined(problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}
