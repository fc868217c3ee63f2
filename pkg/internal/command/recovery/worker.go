package recovery

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// inspectWorker resolves a worker's settings, and connects to the first API server that accepts its credential.
func (r *recoverer) inspectWorker(ctx context.Context, cluster config.Cluster, settings nodestate.Settings) (err error) {
	if settings.Name == "" {
		return hint.Errorf("this worker has lost its settings").Fix("run 'bootlet join' again, which writes them anew")
	}
	r.Cluster = cluster
	r.oldSettings, r.Settings = settings, settings
	r.Settings.Addresses = cluster.Node.Addresses
	if r.Admin, err = kube.Config(r.Node.Path(nodestate.KubeletKubeconfig)); err != nil {
		return err
	}
	r.usesProxy = r.Admin.Host == kube.ViaProxy
	hosts, fix := []string{r.Admin.Host}, "if the control plane has moved, give its address with --server"
	if len(r.Servers) > 0 && cluster.Endpoint != "" {
		return hint.Errorf("this node reaches the API through %s", cluster.Endpoint).
			Fix("make that forward to the new address, and leave --server out")
	} else if len(r.Servers) > 0 {
		hosts, fix = nil, "check the address, and that the control plane there is this node's own and has been recovered"
	} else if err := systemd.Start(ctx, nodestate.ProxyUnit); err != nil && r.usesProxy {
		return err
	}
	for _, server := range r.Servers {
		hosts = append(hosts, "https://"+netip.AddrPortFrom(server, config.APIServerPort).String())
	}
	var failures []error
	for _, r.Admin.Host = range hosts {
		r.Admin.Timeout = queryTimeout
		if r.Client, err = kubernetes.NewForConfig(r.Admin); err == nil {
			_, err = r.Client.CoreV1().Nodes().Get(ctx, settings.Name, metav1.GetOptions{})
		}
		// A node that joined after the backup registers again.
		if err = kube.IgnoreNotFound(err); err == nil {
			r.Runtime, err = cri.Dial(settings.RuntimeSocket)
			return err
		}
		failures = append(failures, err)
	}
	return hint.Errorf("no API server accepts this node: %w", errors.Join(failures...)).Fix("%s", fix)
}

// repointWorker restarts a worker's units with the new addresses, and waits until its Node is Ready.
func (r *recoverer) repointWorker(ctx context.Context, step *ui.Step) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	// A running agent would write back the list of servers that it last received.
	if err := systemd.Stop(ctx, nodestate.AgentUnit); err != nil {
		return err
	}
	if err := r.rewriteWorker(ctx); err != nil {
		return err
	}
	// kube-proxy would wait out its back-off, while its rules forward Services to pods that are gone.
	if err := r.StopContainers(ctx, func(c cri.Container) bool { return c.Name == "kube-proxy" }); err != nil {
		return err
	}
	began := time.Now()
	for _, unit := range slices.Backward(host.Units()) {
		if unit == nodestate.ProxyUnit && !r.usesProxy {
			continue
		}
		if err := systemd.Restart(ctx, unit); err != nil {
			return err
		}
	}
	return wait.Until(ctx, "the node to be Ready", poll, step.SetWaitReason, func(ctx context.Context) error {
		own, nodeErr := r.Client.CoreV1().Nodes().Get(ctx, r.Settings.Name, metav1.GetOptions{})
		lease, leaseErr := r.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, r.Settings.Name, metav1.GetOptions{})
		if err := errors.Join(nodeErr, leaseErr); err != nil {
			return err
		}
		if lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Before(began) || kubeobject.InternalIP(own) != r.Cluster.AdvertiseAddress() {
			return errors.New("its kubelet has not reported yet")
		}
		if ready, why := kubeobject.NodeReady(own); ready != corev1.ConditionTrue {
			return errors.New(status.NotReadyPrefix + why)
		}
		return nil
	})
}

// rewriteWorker stores the API servers of --server, and the worker's own addresses if they have changed.
func (r *recoverer) rewriteWorker(ctx context.Context) error {
	if len(r.Servers) > 0 {
		var servers nodestate.Servers
		for _, server := range r.Servers {
			servers.Addresses = append(servers.Addresses, server.String())
		}
		if err := r.Node.ServersFile().Write(servers); err != nil {
			return err
		}
	}
	setup, err := r.Node.Setup()
	if err != nil || slices.Equal(setup.Cluster.Node.Addresses, r.Settings.Addresses) {
		return err
	}
	if err := errors.Join(r.Node.SettingsFile().Write(r.Settings), fsutil.Remove(r.Node.Path(nodestate.KubeletServerCert))); err != nil {
		return err
	}
	// The pod's runner has read the old address.
	if err := r.StopContainers(ctx, func(c cri.Container) bool { return c.Name == names.Kubelet }); err != nil {
		return err
	}
	setup.Cluster.Node.Addresses = r.Settings.Addresses
	return r.Node.SetupFile().Write(setup)
}
