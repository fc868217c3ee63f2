package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/admission"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
)

// requestGrace is far longer than the controller takes to decide a request.
const requestGrace = time.Minute

// seesCluster is false where the lack of an object means nothing.
func (e *examination) seesCluster() bool { return e.Cluster.APIErr == nil && !e.Cluster.OwnNodeOnly }

func (e *examination) checkDaemonSets() {
	if !e.seesCluster() {
		return
	}
	wanted, fix := append(names.ControlPlane(), names.Controller, names.Kubelet), e.rebuild()
	if e.Cluster.Adopted() {
		wanted, fix = []string{names.Kubelet}, "run 'bootlet adopt' on a control-plane node"
	}
	missing := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		_, found := e.Cluster.DaemonSet(name)
		return found
	})
	switch blank := e.Blank && len(missing) == len(wanted) && !e.Cluster.Adopted(); {
	// An etcd that starts without its data makes a new, empty cluster, which the checkpoints serve.
	case blank && e.Host != nil:
		e.found(partEverything, "cluster-empty", "the API holds nothing of this cluster: etcd has started without its data", e.restore(),
			"all of bootlet's DaemonSets are missing, and so is ConfigMap "+names.JoinConfigMap)
	case blank:
		e.found(partEverything, "cluster-empty", "this cluster is not bootlet's, or has lost its data",
			"check the kubeconfig; run 'bootlet adopt' on a kubeadm cluster, or 'bootlet diagnose' as root on a control-plane node of bootlet's",
			"all of bootlet's DaemonSets are missing, and so is ConfigMap "+names.JoinConfigMap)
	case len(missing) > 0:
		e.found(partPods, "daemonsets-deleted", "DaemonSets that the cluster needs have been deleted", fix,
			names.Namespace+" has no "+strings.Join(missing, ", "))
	}
}

func (e *examination) checkLeaders() {
	if !e.seesCluster() || e.explained(partAPI|partPods) {
		return
	}
	var idle, evidence []string
	for _, name := range []string{names.ControllerManager, names.Scheduler} {
		if trouble := status.LeaderTrouble(name, e.Cluster); trouble != "" {
			idle, evidence = append(idle, name), append(evidence, name+": "+trouble)
		}
	}
	if len(idle) > 0 {
		e.found(partLeaders, "leader-idle", "no "+strings.Join(idle, " or ")+" is doing its work", e.rebuild(), evidence...)
	}
}

func (e *examination) checkController() {
	set, found := e.Cluster.DaemonSet(names.Controller)
	trouble := status.LeaderTrouble(names.Controller, e.Cluster)
	if !found || set.Status.NumberReady > 0 && trouble == "" {
		return
	}
	if e.broken |= partController; e.explained(partAPI | partLeaders | partPods) {
		return
	}
	e.found(partController, "controller-down", "bootlet's controller is not running, so joins, rollouts and Operations wait",
		fmt.Sprintf("see 'kubectl -n %s describe ds/%s' and its pods' logs; after a bad edit, run 'kubectl -n %[1]s rollout undo ds/%[2]s'", names.Namespace, names.Controller),
		fmt.Sprintf("%d of %d pods are ready", set.Status.NumberReady, set.Status.DesiredNumberScheduled), trouble)
}

func (e *examination) checkOperations() {
	for _, operation := range e.Operations {
		if name := operation.Metadata.Name; operation.Status.Phase == "Failed" {
			e.found(0, "operation-failed", "Operation "+name+" has failed",
				"mend the cause and run 'bootlet operation retry', pass over the step with 'bootlet operation skip', or end it with 'bootlet operation abort'",
				operation.Status.Message)
		}
	}
}

func (e *examination) checkRequests() {
	if e.explained(partController) {
		return
	}
	var joins, others []string
	for _, request := range e.Requests {
		age := e.Cluster.Now.Sub(request.CreationTimestamp.Time)
		if admission.Decided(&request) || age < requestGrace || e.replaced(request) {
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
		e.found(0, "joins-pending", "hosts wait to be admitted", "see 'bootlet node list', then run 'bootlet node approve NAME' or 'bootlet node deny NAME'", joins...)
	}
	if len(others) > 0 {
		e.found(0, "requests-pending", "kubelets wait for their certificates",
			"see why in 'kubectl -n kube-system logs ds/"+names.Controller+"'; if the request is right, run 'kubectl certificate approve NAME'", others...)
	}
}

// replaced reports whether a node has since asked again, and so no longer waits for this request.
func (e *examination) replaced(request certificatesv1.CertificateSigningRequest) bool {
	return strings.HasPrefix(request.Spec.Username, names.NodeUserPrefix) &&
		slices.ContainsFunc(e.Requests, func(other certificatesv1.CertificateSigningRequest) bool {
			return other.Spec.Username == request.Spec.Username && other.Spec.SignerName == request.Spec.SignerName &&
				(request.CreationTimestamp.Before(&other.CreationTimestamp) || request.CreationTimestamp.Equal(&other.CreationTimestamp) && admission.Decided(&other))
		})
}
