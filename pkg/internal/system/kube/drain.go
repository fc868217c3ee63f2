package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/drain"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const drainPoll = 500 * time.Millisecond

// Drain evicts a cordoned node's pods within their disruption budgets and, while the node is Ready, waits until they are gone.
// It evicts none while the node has a pod that allow does not cover. note may be nil.
func Drain(ctx context.Context, client kubernetes.Interface, name string, allow drain.Allow, note func(string)) error {
	e := evictor{client: client, pinned: map[types.UID]bool{}}
	return wait.Until(ctx, "node "+name+" to drain", drainPoll, note, func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return markPermanent(err)
		}
		if !node.Spec.Unschedulable {
			return wait.Permanent(fmt.Errorf("someone has uncordoned node %s during its drain", name))
		}
		pods, err := PodsOnNode(ctx, client, name)
		if err != nil {
			return markPermanent(err)
		}
		if err := allow.Check(drain.PlanFor(name, pods)); err != nil {
			return err
		}
		return e.evictAll(ctx, e.podsToEvict(pods), kubeobject.IsNodeReady(node))
	})
}

// CheckDrain returns an error if a node has a pod that allow does not cover. It retries only failed requests.
func CheckDrain(ctx context.Context, client kubernetes.Interface, name string, allow drain.Allow, note func(string)) error {
	var pods []corev1.Pod
	err := wait.Until(ctx, "the pods of node "+name+" to be listed", drainPoll, note, func(ctx context.Context) (err error) {
		pods, err = PodsOnNode(ctx, client, name)
		return markPermanent(err)
	})
	return cmp.Or(err, allow.Check(drain.PlanFor(name, pods)))
}

// PodsOnNode lists the pods that are bound to a node.
func PodsOnNode(ctx context.Context, client kubernetes.Interface, name string) ([]corev1.Pod, error) {
	list, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: BoundTo(name)})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// DrainPlans returns what a drain of each node would do. It lists the cluster's pods in pages, to bound its memory.
func DrainPlans(ctx context.Context, client kubernetes.Interface, nodes []string) ([]drain.Plan, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	options := metav1.ListOptions{Limit: 500}
	if len(nodes) == 1 {
		options.FieldSelector = BoundTo(nodes[0])
	}
	plans := make([]drain.Plan, len(nodes))
	byNode := map[string]*drain.Plan{}
	for i, name := range nodes {
		plans[i].Node = name
		byNode[name] = &plans[i]
	}
	for {
		page, err := client.CoreV1().Pods("").List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("cannot list the pods that a drain would evict: %w", err)
		}
		for _, pod := range page.Items {
			if plan := byNode[pod.Spec.NodeName]; plan != nil {
				plan.Add(pod)
			}
		}
		if page.Continue == "" {
			return plans, nil
		}
		options.Continue = page.Continue
	}
}

// BoundTo returns the field selector of a node's pods.
func BoundTo(node string) string { return fields.OneTermEqualSelector("spec.nodeName", node).String() }

// evictor is the state that one drain keeps between its polls.
type evictor struct {
	client kubernetes.Interface
	// late holds each pod that must leave, and says whether it appeared after the first poll.
	late map[types.UID]bool
	// pinned holds the controllers of the late pods that were evicted. If one puts yet another pod here, it ignores
	// the cordon and would do so for ever, so that pod stays.
	pinned map[types.UID]bool
}

// podsToEvict picks the pods that the drain evicts and waits for.
func (e *evictor) podsToEvict(pods []corev1.Pod) (leaving []corev1.Pod) {
	first := e.late == nil
	if first {
		e.late = map[types.UID]bool{}
	}
	for _, pod := range pods {
		if _, known := e.late[pod.UID]; !known {
			owner := metav1.GetControllerOf(&pod)
			if !drain.Evicts(pod) || owner != nil && e.pinned[owner.UID] {
				continue
			}
			e.late[pod.UID] = !first
		}
		leaving = append(leaving, pod)
	}
	return leaving
}

// evictAll requests each pod's eviction once. Its error lists the pods that the drain still waits for, refused evictions first.
func (e *evictor) evictAll(ctx context.Context, pods []corev1.Pod, waitForEnd bool) error {
	var refused, ending []string
	for _, pod := range pods {
		err := e.evict(ctx, pod)
		which := "pod " + pod.Namespace + "/" + pod.Name
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			refused = append(refused, which+" cannot be evicted: "+evictionRefusal(err))
		case waitForEnd && len(pod.Finalizers) > 0:
			ending = append(ending, which+" has not ended; its finalizers: "+strings.Join(pod.Finalizers, ", "))
		case waitForEnd:
			ending = append(ending, which+" has not ended")
		}
	}
	if lines := slices.Concat(refused, ending); len(lines) > 0 {
		return errors.New(strings.Join(ui.LimitLines(lines), "\n"))
	}
	return nil
}

// evict requests a pod's eviction, unless it is terminating already.
func (e *evictor) evict(ctx context.Context, pod corev1.Pod) (err error) {
	if pod.DeletionTimestamp == nil {
		// The API server lets a finished or pending pod go whatever its budget says.
		err = e.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
		})
	}
	if owner := metav1.GetControllerOf(&pod); err == nil && owner != nil && e.late[pod.UID] {
		e.pinned[owner.UID] = true
	}
	return err
}

// evictionRefusal returns why an eviction was refused. It prefers the error's cause to its message, since only the cause names the budget.
func evictionRefusal(err error) string {
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return cause.Message
	}
	return err.Error()
}
