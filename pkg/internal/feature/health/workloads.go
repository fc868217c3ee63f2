package health

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// RequestKey is the key of names.ServersConfigMap, which every agent watches, that asks the agents for new results.
	RequestKey = "check-request"
	// WorkloadsTimeout bounds a wait for workloads. It outlasts the time in which a dead node still counts as Ready.
	WorkloadsTimeout = 3 * time.Minute
	workloadsPoll    = 200 * time.Millisecond
	// maxRefusals is how often a request is sent although it is refused. An election in etcd looks the same for a moment.
	maxRefusals = 10
)

// Request asks every node's agent to run its checks now, with StrictDNS. Each reports the request's ID with the results.
type Request struct{ sent bool }

// ID sends the request, unless it is sent, and returns the ID to wait for. That is a later request's, if one has replaced this.
func (r *Request) ID(ctx context.Context, client kubernetes.Interface) (string, error) {
	if r.sent {
		servers, err := client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.ServersConfigMap, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return servers.Data[RequestKey], nil
	}
	id := rand.Text()[:8]
	err := kube.PatchConfigMap(ctx, client, names.Namespace, names.ServersConfigMap, map[string]*string{RequestKey: &id})
	r.sent = err == nil
	return id, err
}

// CheckNodes returns an error unless each Ready node has answered the request, if there is one, and passes the required
// checks. It leaves out the nodes whose release has no checks.
func CheckNodes(nodes []*corev1.Node, request string, required []checks.Name) error {
	var problems []string
	for _, node := range nodes {
		reported := report.FromAnnotation(node)
		switch {
		case reported.Checks == nil || !kubeobject.IsNodeReady(node):
		case request != "" && reported.CheckRequest != request, !slices.Contains(reported.Checks.Names(), checks.Service):
			problems = append(problems, "node "+node.Name+": its agent has not run its checks yet")
		default:
			for _, result := range reported.Checks.With(checks.Failing).Regressions(required, nil) {
				problems = append(problems, fmt.Sprintf("node %s: %s: %s", node.Name, ui.SafeLine(result.String()), result.Name.Fix()))
			}
		}
	}
	if len(problems) > 0 {
		slices.Sort(problems)
		return errors.New(strings.Join(ui.LimitLines(problems), "\n"))
	}
	return nil
}

// ErrRequestRefused means that the agents cannot be asked for results, as while a webhook that matches everything is down.
var ErrRequestRefused = errors.New("the other nodes are not checked, since the API refuses the request to their agents")

// WaitForAllNodes waits until every Ready node reaches a Service by its name. The client must be an administrator's.
func WaitForAllNodes(ctx context.Context, client kubernetes.Interface, note func(string)) error {
	var request Request
	refusals := 0
	required := []checks.Name{checks.Service, checks.DNS}
	pause := func(_, check time.Duration) time.Duration { return workloadsPoll + 4*check }
	retry := wait.Options{Pause: pause, Timeout: WorkloadsTimeout, OnRetry: note}
	return retry.Until(ctx, "every node to reach a Service by its name", func(ctx context.Context) error {
		id, err := request.ID(ctx, client)
		if kube.IsRefusal(err) {
			if refusals++; refusals == maxRefusals {
				return wait.Permanent(fmt.Errorf("%w: %w", ErrRequestRefused, err))
			}
		}
		if err != nil {
			return err
		}
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		return CheckNodes(kubeobject.Pointers(nodes.Items), id, required)
	})
}

// WaitForWorkloads waits until none of CheckWorkloads' checks fails.
func (p ProbePod) WaitForWorkloads(ctx context.Context, note func(string)) error {
	retry := wait.Options{Interval: workloadsPoll, Timeout: p.Settings.Seat.ScaleDuration(WorkloadsTimeout), OnRetry: note}
	return retry.Until(ctx, "a pod on this node to reach a Service by its name", func(ctx context.Context) error {
		return p.CheckWorkloads(ctx).Err()
	})
}

// CheckWorkloads checks that this host, and then a pod on it, reaches a Service by its name, where the cluster is meant to.
func (p ProbePod) CheckWorkloads(ctx context.Context) checks.Results {
	p.StrictDNS = true
	kubelet, _ := p.Node.ProvenKubelets().Last()
	if host := p.services(ctx, kubelet); !host.AllPassed() {
		return host
	}
	return slices.DeleteFunc(p.RunProven(ctx), func(r checks.Result) bool {
		return r.Name != checks.PodStart && r.Name != checks.PodDNS && r.Name != checks.PodService
	})
}

// RunProven is Run for the node's proven kubelet, outside a trial. It leaves out pod-resolver, which only compares two kubelets.
// In a pod network that is not bootlet's, a NetworkPolicy may be meant to stop the probe pod, so a failure to connect is Unknown.
func (p ProbePod) RunProven(ctx context.Context) checks.Results {
	kubelet, _ := p.Node.ProvenKubelets().Last()
	results := slices.DeleteFunc(p.Run(ctx, kubelet, kubelet), func(r checks.Result) bool { return r.Name == checks.PodResolver })
	if len(p.Settings.PodCIDRs) == 0 {
		return withHostResults(results, nil)
	}
	return results
}
