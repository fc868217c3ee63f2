package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// api is the cluster as this node's own credential shows it. The agent works on without it.
type api struct {
	host       nodestate.Node
	nodeName   string
	log        *slog.Logger
	connection atomic.Pointer[connection]
	// adopted says that the cluster has only the ConfigMap of rollouts.
	adopted bool

	gatesDue, eventsDue wait.Trigger

	mu     sync.Mutex
	gates  map[string]gate
	events []*event
}

type connection struct {
	client                             kubernetes.Interface
	pods                               kube.Mirror[*corev1.Pod]
	node                               kube.Mirror[*corev1.Node]
	routes, leaders, servers, rollouts kube.Mirror[*corev1.ConfigMap]
}

// watchers are the signals to raise when each kind of object changes.
type watchers struct{ pods, node, routes, leaders, servers, rollouts []wait.Trigger }

func newAPI(host nodestate.Node, nodeName string, log *slog.Logger) *api {
	return &api{
		host: host, nodeName: nodeName, log: log, gatesDue: wait.NewTrigger(), eventsDue: wait.NewTrigger(), gates: map[string]gate{},
	}
}

// connect starts the watches, unless they run. It fails only while the node's kubeconfig cannot be read.
func (a *api) connect(ctx context.Context, wakes watchers) error {
	if a.connection.Load() != nil {
		return nil
	}
	client, err := kube.Client(a.host.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	// A change is told only once its reader can find the connection.
	stored := make(chan struct{})
	defer close(stored)
	raise := func(signals ...wait.Trigger) func() {
		return func() {
			<-stored
			for _, signal := range signals {
				signal.Raise()
			}
		}
	}
	query := func(resource, namespace string, selector fields.Selector) kube.Query {
		return kube.Query{Client: client.CoreV1().RESTClient(), Resource: resource, Namespace: namespace, Fields: selector}
	}
	configMap := func(name string, signals []wait.Trigger) kube.Mirror[*corev1.ConfigMap] {
		if a.adopted && name != names.RolloutConfigMap {
			return kube.Mirror[*corev1.ConfigMap]{}
		}
		return kube.Watch(ctx, query("configmaps", names.Namespace, kube.Named(name)), &corev1.ConfigMap{}, raise(signals...))
	}
	a.connection.Store(&connection{
		client:   client,
		pods:     kube.Watch(ctx, query("pods", names.Namespace, a.onThisNode()), &corev1.Pod{}, raise(append(wakes.pods, a.gatesDue)...)),
		node:     kube.Watch(ctx, query("nodes", "", kube.Named(a.nodeName)), &corev1.Node{}, raise(append(wakes.node, a.eventsDue)...)),
		routes:   configMap(names.RoutesConfigMap, wakes.routes),
		leaders:  configMap(names.LeadersConfigMap, wakes.leaders),
		servers:  configMap(names.ServersConfigMap, wakes.servers),
		rollouts: configMap(names.RolloutConfigMap, wakes.rollouts),
	})
	return nil
}

func (a *api) onThisNode() fields.Selector {
	return fields.OneTermEqualSelector("spec.nodeName", a.nodeName)
}

func (a *api) client() (kubernetes.Interface, error) {
	if c := a.connection.Load(); c != nil {
		return c.client, nil
	}
	return nil, errors.New("the node has no usable kubeconfig")
}

func (a *api) Pods() (pods []*corev1.Pod, known bool) {
	if c := a.connection.Load(); c != nil && c.pods.Known() {
		return c.pods.List(), true
	}
	return nil, false
}

func (a *api) ListPods(ctx context.Context) ([]*corev1.Pod, error) {
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{FieldSelector: a.onThisNode().String()})
	if err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return pods, nil
}

func (a *api) Verdicts() map[string]report.LeaderResult {
	var verdicts *corev1.ConfigMap
	if c := a.connection.Load(); c != nil {
		verdicts, _ = c.leaders.One()
	}
	return report.ParseLeaderResults(verdicts)
}

func (a *api) node() (own *corev1.Node, known bool) {
	if c := a.connection.Load(); c != nil {
		return c.node.One()
	}
	return nil, false
}

func (a *api) routes() (routes *corev1.ConfigMap, known bool) {
	if c := a.connection.Load(); c != nil {
		return c.routes.One()
	}
	return nil, false
}
