package selfupgrade

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/seat"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
)

const (
	requestTimeout = 3 * time.Second
	// kubeletStartup is how long a kubelet counts as starting. One that loses the proxy meanwhile reports its Node not Ready.
	kubeletStartup = 3 * time.Second
)

// observer reads the state of this node during a trial.
type observer struct {
	node      nodestate.Node
	settings  nodestate.Settings
	runtime   *cri.Client
	seatDir   *seatdir.Dir
	client    kubernetes.Interface
	candidate string
	// served are the checkpointed DaemonSets that were served before the trial.
	served []string
	// reportMarked says that markReport has been called since the agent last started.
	reportMarked bool
}

func newObserver(node nodestate.Node, candidate string) (*observer, error) {
	settings, err := node.Settings()
	if err != nil {
		return nil, err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return nil, err
	}
	seatDir := seatdir.Open(node, settings, runtime)
	return &observer{node: node, settings: settings, runtime: runtime, seatDir: seatDir, candidate: candidate}, nil
}

// handoverTimeout returns how long the node may take to give the seat to a pod's new runner. Two kubelets start
// in that time, with a wait for starting pods between them.
func (o *observer) handoverTimeout() time.Duration { return 3 * o.settings.Seat.TrialDeadline.Duration }

// observe returns the state of the node's daemons, its seat, its kubelet and its access to the API.
func (o *observer) observe(ctx context.Context) (e observation) {
	var err error
	if e.daemons, err = o.listDaemons(ctx); err != nil {
		e.queryFailed, e.firstProblem = true, err.Error()
	}
	view := o.seatDir.Read()
	e.fallbacks = view.Fallbacks
	for _, change := range view.Changes {
		if change.Reason.Failed() {
			e.fallbackReason = change.Message
		}
	}
	local, _ := report.File(o.node).Read() // without one, no agent has reported
	e.firstProblem = cmp.Or(e.firstProblem, hostProblem(e, view, local, o.served), probeKubelet(ctx))
	problem, err := o.checkAPI(ctx, view)
	e.firstProblem = cmp.Or(e.firstProblem, problem)
	if err != nil {
		e.apiProblem = err.Error()
	}
	return e
}

// hostProblem returns the first problem that the host itself shows. It is empty if all units run, the only kubelet
// pod holds the seat, and the agent reports that pod as proven and the checkpoints as served.
func hostProblem(e observation, view seatdir.View, local report.Local, served []string) string {
	runners := 0
	for _, r := range e.daemons {
		if runs := r.process.PID != 0; r.container == "" && !runs {
			return r.name + " does not run"
		} else if r.container != "" && runs {
			runners++
		}
	}
	agent, _ := e.daemonNamed(nodestate.AgentUnit)
	standsBy := slices.ContainsFunc(view.Candidates, func(candidate seatdir.Candidate) bool { return !candidate.SelfHosted() })
	switch holder := view.Holder; {
	case holder == nil || !holder.SelfHosted() || holder.Phase != seat.Serving:
		return "no kubelet pod has the seat"
	case view.Now.Since(holder.Since) < kubeletStartup:
		return "the kubelet has only just started"
	case runners != 1:
		return fmt.Sprintf("%d kubelet pods run, as in a rollout", runners)
	case !standsBy:
		return "the system kubelet does not stand by"
	case local.Agent != agent.process || local.Checkpoints == nil:
		return "the agent has not reported"
	case local.Kubelet.Pod != holder.Pod || !local.Kubelet.Proven:
		return "the agent does not report the kubelet as proven"
	}
	for _, name := range served {
		if local.Checkpoint(name).ServedBy == report.ByNobody {
			return "the agent finds no healthy " + name
		}
	}
	return ""
}

// probeKubelet returns why the kubelet is unhealthy, or "".
func probeKubelet(ctx context.Context) (problem string) {
	if err := nodestate.CheckKubelet(ctx); err != nil {
		return "the kubelet is not healthy: " + err.Error()
	}
	return ""
}

// checkAPI returns the first problem that the node's Node and Lease show, or an error if the API is unreachable.
// It uses the node's own kubeconfig, so it also tests the proxy where there is one.
func (o *observer) checkAPI(ctx context.Context, view seatdir.View) (problem string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if o.client == nil {
		client, err := kube.Client(o.node.Path(nodestate.KubeletKubeconfig))
		if err != nil {
			return "", err
		}
		o.client = client
	}
	own, err := o.client.CoreV1().Nodes().Get(ctx, o.settings.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	lease, err := o.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, o.settings.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	const silent = "the agent does not keep its report on the Node"
	published := own.Annotations[names.StatusAnnotation]
	switch ready, why := kubeobject.NodeReady(own); {
	case published != "" && !o.reportMarked:
		return silent, o.markReport(ctx, published)
	case published == "" || strings.HasSuffix(published, " "):
		return silent, nil
	case ready != corev1.ConditionTrue:
		return "the Node is not Ready: " + why, nil
	case view.Holder == nil || lease.Spec.RenewTime == nil,
		time.Since(lease.Spec.RenewTime.Time) > seatdir.Now().Since(view.Holder.Term):
		return "the kubelet has not renewed the node's Lease", nil
	}
	return "", nil
}

// markReport appends a space to the report on the Node, which its readers ignore. An agent that removes the
// space can watch and write the API, and so can later be told to change to another build.
func (o *observer) markReport(ctx context.Context, published string) error {
	annotations := map[string]string{names.StatusAnnotation: published + " "}
	patch, err := json.Marshal(applycorev1.Node(o.settings.Name).WithAnnotations(annotations))
	if err == nil {
		_, err = o.client.CoreV1().Nodes().PatchStatus(ctx, o.settings.Name, patch)
	}
	o.reportMarked = err == nil
	return err
}

// healthError returns the observation's first problem, or nil if the node is healthy.
func (e observation) healthError() error {
	if problem := cmp.Or(e.firstProblem, e.apiProblem); problem != "" {
		return errors.New(problem)
	}
	return nil
}
