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
	// settling is how long a kubelet counts as starting. One that loses the proxy meanwhile reports its Node not Ready.
	settling = 3 * time.Second
)

// witness gathers evidence on this node.
type witness struct {
	node      nodestate.Node
	settings  nodestate.Settings
	runtime   *cri.Client
	table     *seatdir.Table
	client    kubernetes.Interface
	candidate string
	// served are the checkpointed DaemonSets that were served before the trial.
	served []string
	// nudged says that the present agent has been given its task in the API.
	nudged bool
}

func newWitness(node nodestate.Node, candidate string) (*witness, error) {
	settings, err := node.Settings()
	if err != nil {
		return nil, err
	}
	runtime, err := cri.Dial(settings.RuntimeSocket)
	if err != nil {
		return nil, err
	}
	table := seatdir.Open(node, settings, runtime)
	return &witness{node: node, settings: settings, runtime: runtime, table: table, candidate: candidate}, nil
}

// patience is how long the node may take to give the seat to a pod's new runner: two kubelets start, with a lull between.
func (w *witness) patience() time.Duration { return 3 * w.settings.Seat.TrialDeadline.Duration }

func (w *witness) look(ctx context.Context) (e evidence) {
	var err error
	if e.roles, err = w.roles(ctx); err != nil {
		e.blind, e.lack = true, err.Error()
	}
	view := w.table.Look()
	e.fallbacks = view.Fallbacks
	for _, change := range view.Changes {
		if change.Reason.Failed() {
			e.fallback = change.Message
		}
	}
	local, _ := report.File(w.node).Read() // without one, no agent has reported
	e.lack = cmp.Or(e.lack, lackOnHost(e, view, local, w.served), probeKubelet(ctx))
	lack, err := w.askAPI(ctx, view)
	e.lack = cmp.Or(e.lack, lack)
	if err != nil {
		e.offline = err.Error()
	}
	return e
}

// lackOnHost is empty for a node whose one kubelet pod has the seat, and whose agent says so.
func lackOnHost(e evidence, view seatdir.View, local report.Local, served []string) string {
	runners := 0
	for _, r := range e.roles {
		if runs := r.process.PID != 0; r.container == "" && !runs {
			return r.name + " does not run"
		} else if r.container != "" && runs {
			runners++
		}
	}
	agent, _ := e.role(nodestate.AgentUnit)
	standsBy := slices.ContainsFunc(view.Offers, func(offer seatdir.Offer) bool { return !offer.SelfHosted() })
	switch holder := view.Holder; {
	case holder == nil || !holder.SelfHosted() || holder.Phase != seat.Serving:
		return "no kubelet pod has the seat"
	case view.Now.Since(holder.Since) < settling:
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

func probeKubelet(ctx context.Context) (lack string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	probe := nodestate.NewKubeletProbe()
	defer probe.Close()
	if err := probe.Check(ctx); err != nil {
		return "the kubelet is not healthy: " + err.Error()
	}
	return ""
}

// askAPI uses the node's own kubeconfig, which leads through the proxy where there is one.
func (w *witness) askAPI(ctx context.Context, view seatdir.View) (lack string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if w.client == nil {
		client, err := kube.Client(w.node.Path(nodestate.KubeletKubeconfig))
		if err != nil {
			return "", err
		}
		w.client = client
	}
	own, err := w.client.CoreV1().Nodes().Get(ctx, w.settings.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	lease, err := w.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, w.settings.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	const silent = "the agent does not keep its report on the Node"
	published := own.Annotations[names.StatusAnnotation]
	switch ready, why := kubeobject.NodeReady(own); {
	case published != "" && !w.nudged:
		return silent, w.nudge(ctx, published)
	case published == "" || strings.HasSuffix(published, " "):
		return silent, nil
	case ready != corev1.ConditionTrue:
		return "the Node is not Ready: " + why, nil
	case view.Holder == nil || lease.Spec.RenewTime == nil,
		time.Since(lease.Spec.RenewTime.Time) > seatdir.Now().Since(view.Holder.Tenure):
		return "the kubelet has not renewed the node's Lease", nil
	}
	return "", nil
}

// nudge adds a space to the report on the Node, which changes nothing for its readers. An agent that takes
// it off again can watch and write the API, and so can be told to go back to another bootlet.
func (w *witness) nudge(ctx context.Context, published string) error {
	annotations := map[string]string{names.StatusAnnotation: published + " "}
	patch, err := json.Marshal(applycorev1.Node(w.settings.Name).WithAnnotations(annotations))
	if err == nil {
		_, err = w.client.CoreV1().Nodes().PatchStatus(ctx, w.settings.Name, patch)
	}
	w.nudged = err == nil
	return err
}

// well is nil for evidence in which nothing is amiss.
func (e evidence) well() error {
	if lack := cmp.Or(e.lack, e.offline); lack != "" {
		return errors.New(lack)
	}
	return nil
}
