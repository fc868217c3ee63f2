package agent

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// apiClient is the agent's access to the API, with the node's own credential. It queues readiness gates and
// Events, so the agent keeps working while the API is unreachable.
type apiClient struct {
	host       nodestate.Node
	nodeName   string
	connection atomic.Pointer[connection]

	gatesDue, eventsDue wait.Trigger

	mu     sync.Mutex
	gates  map[string]readinessGate
	events []*queuedEvent
}

// connection is a client with its watch caches. It is empty until connect has succeeded.
type connection struct {
	client                             kubernetes.Interface
	pods                               kube.Cache[*corev1.Pod]
	node                               kube.Cache[*corev1.Node]
	routes, leaders, servers, rollouts kube.Cache[*corev1.ConfigMap]
}

func newAPI(host nodestate.Node, nodeName string) *apiClient {
	a := &apiClient{
		host: host, nodeName: nodeName, gatesDue: wait.NewTrigger(), eventsDue: wait.NewTrigger(), gates: map[string]readinessGate{},
	}
	a.connection.Store(&connection{})
	return a
}

// connect starts the watches that trigger the jobs, unless they are running. It fails only while the node's kubeconfig cannot be read.
func (a *agent) connect(ctx context.Context) error {
	if a.api.connection.Load().client != nil {
		return nil
	}
	client, routes, err := a.newClients()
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
	query := func(resource, namespace, selector string) kube.Query {
		return kube.Query{Client: client.CoreV1().RESTClient(), Resource: resource, Namespace: namespace, Fields: selector}
	}
	configMap := func(name string, jobs ...wait.Trigger) kube.Cache[*corev1.ConfigMap] {
		// An adopted cluster has only the ConfigMap of rollouts.
		if a.settings.Adopted() && name != names.RolloutConfigMap {
			return kube.Cache[*corev1.ConfigMap]{}
		}
		return kube.Watch(ctx, query("configmaps", names.Namespace, kube.ByName(name)), &corev1.ConfigMap{}, raise(jobs...))
	}
	ownPods, ownNode := query("pods", names.Namespace, a.api.onThisNode()), query("nodes", "", kube.ByName(a.settings.Name))
	var routesCache kube.Cache[*corev1.ConfigMap]
	if !a.settings.Adopted() {
		routesCache = kube.WatchSource(ctx, "routes", routes.listWatch(), &corev1.ConfigMap{}, raise(a.networkDue))
	}
	podsChanged := raise(a.checkpointsDue, a.trialDue, a.addonsDue, a.api.gatesDue, a.managerLeaseDue, a.schedulerLeaseDue)
	a.api.connection.Store(&connection{
		client:   client,
		pods:     kube.Watch(ctx, ownPods, &corev1.Pod{}, podsChanged),
		node:     kube.Watch(ctx, ownNode, &corev1.Node{}, raise(a.nodeUpdateDue, a.networkDue, a.roleDue, a.api.eventsDue)),
		routes:   routesCache,
		leaders:  configMap(names.LeadersConfigMap, a.checkpointsDue),
		servers:  configMap(names.ServersConfigMap, a.serversDue, a.checksDue),
		rollouts: configMap(names.RolloutConfigMap, a.fallbacksDue),
	})
	return nil
}

// newClients returns the agent's API client and its source of routes, which share one connection.
func (a *agent) newClients() (kubernetes.Interface, *routesSource, error) {
	config, err := kube.Config(a.node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return nil, nil, err
	}
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, nil, err
	}
	client, clientErr := kubernetes.NewForConfigAndClient(config, transport)
	partial, partialErr := metadata.NewForConfigAndClient(config, transport)
	if err := errors.Join(clientErr, partialErr); err != nil {
		return nil, nil, err
	}
	return client, &routesSource{
		configMaps: client.CoreV1().ConfigMaps(names.Namespace),
		metadata:   partial.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(names.Namespace),
	}, nil
}

func (a *apiClient) onThisNode() string { return kube.BoundTo(a.nodeName) }

// client returns the API client, or an error until connect has succeeded.
func (a *apiClient) client() (kubernetes.Interface, error) {
	if client := a.connection.Load().client; client != nil {
		return client, nil
	}
	return nil, errors.New("the node has no usable kubeconfig")
}

// Pods returns this node's pods in kube-system from the cache, and whether the API has answered yet.
func (a *apiClient) Pods() (pods []*corev1.Pod, known bool) {
	if cache := a.connection.Load().pods; cache.HasSynced() {
		return cache.List(), true
	}
	return nil, false
}

// ListPods reads this node's pods in kube-system from the API, bypassing the cache.
func (a *apiClient) ListPods(ctx context.Context) ([]*corev1.Pod, error) {
	client, err := a.client()
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Pods(names.Namespace).List(ctx, metav1.ListOptions{FieldSelector: a.onThisNode()})
	if err != nil {
		return nil, err
	}
	return kubeobject.Pointers(list.Items), nil
}

// LeaderResults returns the controller's last probe result for each component that elects a leader.
func (a *apiClient) LeaderResults() map[string]report.LeaderResult {
	results, _ := a.connection.Load().leaders.One()
	return report.ParseLeaderResults(results)
}

// ownNode returns this node's Node from the cache.
func (a *apiClient) ownNode() (own *corev1.Node, known bool) { return a.connection.Load().node.One() }
