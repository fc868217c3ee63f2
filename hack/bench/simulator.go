package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/bootlet/bootlet/hack/lab"
)

// What the controller and an agent say to each other, as far as a simulated node needs it.
const (
	orderAnnotation    = "bootlet.io/permit"
	progressAnnotation = "bootlet.io/rollout"
	permitted          = "Permitted"
)

type order struct {
	Change string   `json:"change"`
	Parts  []string `json:"parts"`
	Stage  string   `json:"stage"`
}

type progress struct {
	Change  string   `json:"change"`
	Fresh   []string `json:"fresh,omitempty"`
	Version string   `json:"version"`
	Done    bool     `json:"done,omitempty"`
	Tried   bool     `json:"tried,omitempty"`
}

const surgePercent = 10

// simulator plays the DaemonSet controller and every node's agent. A trial takes no time, so the controller sets the pace.
type simulator struct {
	client kubernetes.Interface
	set    *appsv1.DaemonSet
	nodes  int
	pods   cache.Store
	// news wakes each node when one of its pods has changed.
	news map[string]chan struct{}
}

func newSimulator(ctx context.Context, client kubernetes.Interface, nodes int) (*simulator, error) {
	s := &simulator{client: client, nodes: nodes, news: map[string]chan struct{}{}}
	for i := range nodes {
		s.news[simulatedName(i)] = make(chan struct{}, 1)
	}
	const patchFormat = `{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":"%d%%"}}},"status":{"desiredNumberScheduled":%d}}`
	patch := fmt.Appendf(nil, patchFormat, surgePercent, nodes)
	daemonSets := client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	for _, subresource := range [][]string{nil, {"status"}} {
		var err error
		if s.set, err = daemonSets.Patch(ctx, "kubelet", types.MergePatchType, patch, metav1.PatchOptions{}, subresource...); err != nil {
			return nil, err
		}
	}
	wake := func(pod any) {
		select {
		case s.news[pod.(*corev1.Pod).Spec.NodeName] <- struct{}{}:
		default:
		}
	}
	var informer cache.Controller
	s.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceSystem, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, pod any) { wake(pod) }},
	})
	go informer.RunWithContext(ctx)
	return s, nil
}

// populate adds the nodes, each with a pod that runs what the node has proven.
func (s *simulator) populate(ctx context.Context) error {
	const atOnce = 20
	return s.each(ctx, atOnce, func(ctx context.Context, i int) error {
		node, err := s.client.CoreV1().Nodes().Create(ctx, simulatedNode(i), metav1.CreateOptions{})
		if err != nil {
			return err
		}
		given, err := s.deliver(ctx, node.Name, 1)
		if err != nil {
			return err
		}
		return s.report(ctx, node.Name, progress{Change: given.Change, Done: true})
	})
}

// change replaces every pod, with as many surge pods at once as the DaemonSet allows.
func (s *simulator) change(ctx context.Context) error {
	return s.each(ctx, max(1, s.nodes*surgePercent/100), func(ctx context.Context, i int) error {
		node := simulatedName(i)
		given, err := s.deliver(ctx, node, 2)
		if err != nil {
			return err
		}
		answer := progress{Change: given.Change, Fresh: given.Parts}
		if err := s.report(ctx, node, answer); err != nil {
			return err
		}
		if _, err := s.awaitOrder(ctx, node, 2, permitted); err != nil {
			return err
		}
		answer.Done, answer.Tried = true, true
		if err := s.report(ctx, node, answer); err != nil {
			return err
		}
		return s.client.CoreV1().Pods(s.set.Namespace).Delete(ctx, podName(node, 1), *metav1.NewDeleteOptions(0))
	})
}

func (s *simulator) each(ctx context.Context, atOnce int, do func(ctx context.Context, node int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range s.nodes {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// deliver creates a node's pod of that generation, and returns its first order.
func (s *simulator) deliver(ctx context.Context, node string, generation int) (order, error) {
	pod := &corev1.Pod{Spec: s.set.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: podName(node, generation),
		Labels: map[string]string{
			appsv1.DefaultDaemonSetUniqueLabelKey: fmt.Sprint(generation),
			"pod-template-generation":             fmt.Sprint(generation),
		},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s.set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
	}}
	pod.Spec.NodeName = node
	maps.Copy(pod.Labels, s.set.Spec.Template.Labels)
	if _, err := s.client.CoreV1().Pods(s.set.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return order{}, err
	}
	return s.awaitOrder(ctx, node, generation, "")
}

// awaitOrder takes an order of any stage, unless one is named.
func (s *simulator) awaitOrder(ctx context.Context, node string, generation int, stage string) (given order, err error) {
	for timeout := time.After(time.Minute); ; {
		if pod, found, _ := s.pods.GetByKey(s.set.Namespace + "/" + podName(node, generation)); found {
			if json.Unmarshal([]byte(pod.(*corev1.Pod).Annotations[orderAnnotation]), &given) == nil && (stage == "" || given.Stage == stage) {
				return given, nil
			}
		}
		select {
		case <-s.news[node]:
		case <-ctx.Done():
			return given, ctx.Err()
		case <-timeout:
			return given, fmt.Errorf("pod %s has waited a minute for the controller; its order is %+v", podName(node, generation), given)
		}
	}
}

func (s *simulator) report(ctx context.Context, node string, answer progress) error {
	answer.Version = lab.DefaultVersion()
	text, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, progressAnnotation, text)
	_, err = s.client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func podName(node string, generation int) string {
	return fmt.Sprintf("kubelet-%s-%d", node, generation)
}

func simulatedName(i int) string { return fmt.Sprintf("simulated-%04d", i) }

// simulatedNode is Ready, and has room for the DaemonSets' pods.
func simulatedNode(i int) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: simulatedName(i), Labels: map[string]string{corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Capacity: corev1.ResourceList{
				corev1.ResourcePods:   resource.MustParse("110"),
				corev1.ResourceCPU:    resource.MustParse("2"),
				corev1.ResourceMemory: resource.MustParse("4Gi"),
			},
		},
	}
}
