package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/command/pivot"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// verify waits until `bootlet status` would pass and the add-ons serve, and then records the set-up as finished.
func (b *bootstrapper) verify(ctx context.Context, step *ui.Step) error {
	collector, err := status.NewCollector(b.Node, b.Admin)
	if err != nil {
		return err
	}
	ownNetwork := b.Cluster.PodNetwork.Disabled
	err = wait.Until(ctx, "a healthy cluster", b.Settings.Seat.ScaleDuration(2*poll), step.SetWaitReason, func(ctx context.Context) error {
		facts := collector.Collect(ctx)
		problems := slices.DeleteFunc(status.Evaluate(facts).Problems, func(problem status.Problem) bool {
			return ownNetwork && problem.Kind == status.NodeNotReady
		})
		if len(problems) > 0 {
			return pivot.JoinProblems(status.Messages(problems))
		}
		if _, err := os.Stat(b.Node.Path(nodestate.KubeletServerCert)); err != nil {
			return errors.New("the kubelet has no serving certificate yet: see kubectl get csr")
		}
		// A user who has since removed an add-on has not broken the cluster.
		if b.setup.Phase == nodestate.Finished {
			return nil
		}
		return b.checkAddons(ctx, facts.DaemonSets)
	})
	if err != nil {
		return err
	}
	if ownNetwork {
		step.Warn("podNetwork is disabled: the node is Ready only once your own pod network runs")
	}
	return b.writePhase(nodestate.Finished)
}

// checkAddons fails until kube-proxy is rolled out and CoreDNS has a ready pod, where they are enabled.
func (b *bootstrapper) checkAddons(ctx context.Context, daemonSets []appsv1.DaemonSet) error {
	for _, set := range daemonSets {
		if done, message := status.RolledOut(set); set.Name == "kube-proxy" && !done {
			return fmt.Errorf("kube-proxy: %s", message)
		}
	}
	// CoreDNS needs a pod network, and the API's Service.
	if b.Cluster.CoreDNS.Disabled || b.Cluster.PodNetwork.Disabled || b.Cluster.KubeProxy.Disabled {
		return nil
	}
	dns, err := b.Client.AppsV1().Deployments(names.Namespace).Get(ctx, "coredns", metav1.GetOptions{})
	if err == nil && dns.Status.ReadyReplicas == 0 {
		return errors.New("coredns has no ready pod")
	}
	return err
}
