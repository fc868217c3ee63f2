package agent

import (
	"context"
	"errors"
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
	connection atomic.Pointer[connection]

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

func newAPI(host nodestate.Node, nodeName string) *api {
	a := &api{host: host, nodeName: nodeName, gatesDue: wait.NewTrigger(), eventsDue: wait.NewTrigger(), gates: map[string]gate{}}
	a.connection.Store(&connection{})
	return a
}

// connect starts the watches that trigger the jobs, unless they are running. It fails only while the node's kubeconfig cannot be read.
func (a *agent) connect(ctx context.Context) error {
	if a.api.connection.Load().client != nil {
		return nil
	}
	client, err := kube.Client(a.node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	// No job is triggered before the connection is stored, or it would find the caches empty.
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
	configMap := func(name string, job wait.Trigger) kube.Mirror[*corev1.ConfigMap] {
		// An adopted cluster has only the ConfigMap of rollouts.
		if a.settings.Adopted() && name != names.RolloutConfigMap {
			return kube.Mirror[*corev1.ConfigMap]{}
		}
		return kube.Watch(ctx, query("configmaps", names.Namespace, kube.Named(name)), &corev1.ConfigMap{}, raise(job))
	}
	ownPods, ownNode := query("pods", names.Namespace, a.api.onThisNode()), query("nodes", "", kube.Named(a.settings.Name))
	a.api.connection.Store(&connection{
		client:   client,
		pods:     kube.Watch(ctx, ownPods, &corev1.Pod{}, raise(a.checkpoints, a.trial, a.api.gatesDue)),
		node:     kube.Watch(ctx, ownNode, &corev1.Node{}, raise(a.conditions, a.network, a.api.eventsDue)),
		routes:   configMap(names.RoutesConfigMap, a.network),
		leaders:  configMap(names.LeadersConfigMap, a.checkpoints),
		servers:  configMap(names.ServersConfigMap, a.servers),
		rollouts: configMap(names.RolloutConfigMap, a.fallbacks),
	})
	return nil
}

func (a *api) onThisNode() fields.Selector {
	return fields.OneTermEqualSelector("spec.nodeName", a.nodeName)
}

func (a *api) client() (kubernetes.Interface, error) {
	if client := a.connection.Load().client; client != nil {
		return client, nil
	}
	return nil, errors.New("the node has no usable kubeconfig")
}

func (a *api) Pods() (pods []*corev1.Pod, known bool) {
	if cache := a.connection.Load().pods; cache.Known() {
		return cache.List(), true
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
	results, _ := a.connection.Load().leaders.One()
	return report.ParseLeaderResults(results)
}

func (a *api) node() (own *corev1.Node, known bool) { return a.connection.Load().node.One() }
