package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/exemption"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// requestGracePeriod is far longer than the controller takes to decide a request.
const requestGracePeriod = time.Minute

// canListCluster reports whether the cluster's objects could be listed. If not, a missing object is unknown, not deleted.
func (e *examination) canListCluster() bool { return e.Cluster.APIErr == nil && !e.Cluster.OwnNodeOnly }

// checkDaemonSets reports deleted DaemonSets, and an API that holds nothing of bootlet's.
func (e *examination) checkDaemonSets() {
	if !e.canListCluster() {
		return
	}
	wanted, fix := append(names.ControlPlane(), names.Controller, names.Kubelet), e.rebuildFix()
	if e.Cluster.Adopted() {
		wanted, fix = []string{names.Kubelet}, "run 'bootlet adopt' on a control-plane node"
	}
	missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		_, found := e.Cluster.DaemonSet(name)
		return found
	})
	switch blank := e.NoJoinConfigMap && len(missing) == len(wanted) && !e.Cluster.Adopted(); {
	// An etcd that starts without its data creates an empty cluster, and the checkpointed API server serves that.
	case blank && e.Host != nil:
		e.addFinding(partEverything, "cluster-empty", "the API holds nothing of this cluster: etcd has started without its data", e.restoreFix(),
			"all of bootlet's DaemonSets are missing, and so is ConfigMap "+names.JoinConfigMap)
	case blank:
		e.addFinding(partEverything, "cluster-empty", "this cluster is not bootlet's, or has lost its data",
			"check the kubeconfig; run 'bootlet adopt' on a kubeadm cluster, or 'bootlet diagnose' as root on a control-plane node of bootlet's",
			"all of bootlet's DaemonSets are missing, and so is ConfigMap "+names.JoinConfigMap)
	case len(missing) > 0:
		e.addFinding(partPods, "daemonsets-deleted", "DaemonSets that the cluster needs have been deleted", fix,
			names.Namespace+" has no "+strings.Join(missing, ", "))
	}
}

// checkLeaders reports a controller manager or scheduler that has no working leader.
func (e *examination) checkLeaders() {
	if !e.canListCluster() || e.isExplained(partAPI|partPods) {
		return
	}
	var idle, evidence []string
	for _, name := range []string{names.ControllerManager, names.Scheduler} {
		if trouble := status.LeaderProblem(name, e.Cluster); trouble != "" {
			idle = append(idle, name)
			evidence = append(evidence, name+": "+trouble)
		}
	}
	if len(idle) > 0 {
		e.addFinding(partLeaders, "leader-idle", "no "+strings.Join(idle, " or ")+" is doing its work", e.rebuildFix(), evidence...)
	}
}

// checkController reports that bootlet's controller has no ready pod, or no working leader.
func (e *examination) checkController() {
	set, found := e.Cluster.DaemonSet(names.Controller)
	trouble := status.LeaderProblem(names.Controller, e.Cluster)
	if !found || set.Status.NumberReady > 0 && trouble == "" {
		return
	}
	e.broken |= partController
	if e.isExplained(partAPI | partLeaders | partPods) {
		return
	}
	e.addFinding(partController, "controller-down", "bootlet's controller is not running, so joins, rollouts and Operations wait",
		fmt.Sprintf("see 'kubectl -n %s describe ds/%s' and its pods' logs; after a bad edit, run 'kubectl -n %[1]s rollout undo ds/%[2]s'",
			names.Namespace, names.Controller),
		fmt.Sprintf("%d of %d pods are ready", set.Status.NumberReady, set.Status.DesiredNumberScheduled), trouble)
}

func (e *examination) checkOperations() {
	for _, operation := range e.Operations {
		if operation.Status.Phase == "Failed" {
			e.addFinding(0, "operation-failed", "Operation "+operation.Metadata.Name+" has failed",
				"fix the cause and run 'bootlet operation retry', skip the step with 'bootlet operation skip', "+
					"or end it with 'bootlet operation abort'", operation.Status.Message)
		}
	}
}

// checkCertificateRequests reports the requests of joining hosts and of kubelets that have waited too long for a decision.
func (e *examination) checkCertificateRequests() {
	if e.isExplained(partController) {
		return
	}
	var joins, others []string
	for _, request := range e.Requests {
		age := e.Cluster.Now.Sub(request.CreationTimestamp.Time)
		if admission.IsDecided(&request) || age < requestGracePeriod || e.isSuperseded(request) {
			continue
		}
		line := fmt.Sprintf("%s, from %s, has waited for %s", request.Name, request.Spec.Username, duration.HumanDuration(age))
		switch signer := request.Spec.SignerName; {
		case admission.IsJoinRequest(&request):
			joins = append(joins, line)
		case signer == certificatesv1.KubeletServingSignerName, signer == certificatesv1.KubeAPIServerClientKubeletSignerName:
			others = append(others, line)
		}
	}
	if len(joins) > 0 {
		e.addFinding(0, "joins-pending", "hosts wait to be admitted",
			"see 'bootlet node list', then run 'bootlet node approve NAME' or 'bootlet node deny NAME'", joins...)
	}
	if len(others) > 0 {
		e.addFinding(0, "requests-pending", "kubelets wait for their certificates",
			"see why in 'kubectl -n kube-system logs ds/"+names.Controller+"'; if the request is right, run 'kubectl certificate approve NAME'",
			others...)
	}
}

// isSuperseded reports whether the same node has since sent another request, and so does not wait for this one.
func (e *examination) isSuperseded(request certificatesv1.CertificateSigningRequest) bool {
	return strings.HasPrefix(request.Spec.Username, names.NodeUserPrefix) &&
		slices.ContainsFunc(e.Requests, func(other certificatesv1.CertificateSigningRequest) bool {
			order := other.CreationTimestamp.Compare(request.CreationTimestamp.Time)
			return other.Spec.Username == request.Spec.Username && other.Spec.SignerName == request.Spec.SignerName &&
				(order > 0 || order == 0 && admission.IsDecided(&other))
		})
}

// startAdmissionQueries starts the queries about webhooks and policies. The returned function waits for them, and stores the results.
func (d Diagnoser) startAdmissionQueries(ctx context.Context) func(*Observations) {
	client, err := exemption.NewClient(d.collector.Config())
	if err != nil {
		return func(f *Observations) { f.recordError("admission", err) }
	}
	webhooks, pods := startQuery(ctx, client.DownWebhooks), startQuery(ctx, client.RefusedPods)
	return func(f *Observations) {
		f.DownWebhooks, err = webhooks()
		f.recordError("admission webhooks", err)
		f.RefusedPods, err = pods()
		f.recordError("whether bootlet's pods are admitted", err)
	}
}

// checkAdmission reports webhooks that are down, and policies that refuse bootlet's own pods.
func (e *examination) checkAdmission() {
	var down, evidence []string
	for _, webhook := range e.DownWebhooks {
		down = append(down, webhook.Webhook)
		evidence = append(evidence, webhook.String()+": "+webhook.Cause)
	}
	if len(down) > 0 {
		e.addFinding(partAdmission, "webhook-down", "an admission webhook is down, and refuses all that it matches: "+ui.ShortList(down),
			"bring its server back; if that is gone for good, or its own pods are refused, delete its configuration with 'kubectl delete'",
			evidence...)
	}
	if len(e.RefusedPods) > 0 {
		e.addFinding(partAdmission|partPods, "pods-refused", "the API refuses to create bootlet's own pods",
			"after an edit that a policy forbids, run 'kubectl -n "+names.Namespace+" rollout undo ds/NAME'; "+
				"otherwise give a control-plane node's agent a minute, then have what is named here admit them",
			e.RefusedPods...)
	}
}
