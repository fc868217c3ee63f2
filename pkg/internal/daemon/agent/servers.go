package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/feature/status"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// roleTimeout bounds RoleLost. It is short because every checkpoint waits meanwhile.
const roleTimeout = 2 * time.Second

// syncServersJob returns the job that writes the published API servers to the proxy's list. While this node is
// on the list, the job also runs the peer server, from which other nodes fetch kubelets.
func (a *agent) syncServersJob(jobs *sync.WaitGroup) func(context.Context) error {
	var servers nodestate.Servers
	var stopPeerServer context.CancelFunc
	return func(ctx context.Context) error {
		if kept, err := a.node.ServersFile().Read(); err == nil {
			servers = kept
		}
		list, _ := a.api.connection.Load().servers.One()
		if addresses, err := nodestate.ParseServers(list); err == nil {
			servers.Addresses, servers.Local = addresses, slices.Contains(addresses, a.settings.Addresses[0])
		}
		if servers.Local && stopPeerServer == nil {
			open, cancel := context.WithCancel(ctx)
			stopPeerServer = cancel
			jobs.Go(func() {
				serve := func(ctx context.Context) error {
					return peer.Serve(ctx, a.node, a.log, a.recoveryWatcher.HandleAnnouncement)
				}
				wait.NewTrigger().Reconcile(open, recheckEvery, serve,
					func(err error) { a.log.Warn("could not serve kubelets to other nodes", "error", err) })
			})
		} else if !servers.Local && stopPeerServer != nil {
			stopPeerServer()
			stopPeerServer = nil
		}
		if len(servers.Addresses) == 0 {
			return nil
		}
		return a.node.ServersFile().Write(servers)
	}
}

// RoleLost reports whether another node's API server confirms that this is not a control-plane node. The local API server is not asked,
// since it may be the checkpoint in question. The last control-plane node stays on the list of servers, and so never loses its role.
func (a *apiClient) RoleLost(ctx context.Context) bool {
	if own, known := a.ownNode(); known && names.IsControlPlane(own.Labels) {
		return false
	}
	servers, err := a.host.ServersFile().Read()
	if err != nil || servers.Local {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, roleTimeout)
	defer cancel()
	answers := make(chan bool, len(servers.Addresses))
	for _, address := range servers.Addresses {
		go func() { answers <- a.deniesRole(ctx, address) }()
	}
	for range servers.Addresses {
		if <-answers {
			return true
		}
	}
	return false
}

// deniesRole reports whether the API server at address says that this node's Node is gone, or lacks the control-plane label.
func (a *apiClient) deniesRole(ctx context.Context, address string) bool {
	other, err := kube.Config(a.host.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return false
	}
	other.Host = "https://" + config.APIServerAt(address)
	client, err := corev1client.NewForConfig(other)
	if err != nil {
		return false
	}
	defer utilnet.CloseIdleConnectionsFor(client.RESTClient().(*rest.RESTClient).Client.Transport)
	own, err := client.Nodes().Get(ctx, a.nodeName, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && !names.IsControlPlane(own.Labels)
}

// checkCredential logs an error if the node's certificate has expired. Such a node cannot report that through the API.
func (a *agent) checkCredential(context.Context) error {
	if expiry := a.node.CertificateExpiry(); !a.settings.Adopted() && !expiry.IsZero() && time.Now().After(expiry) {
		a.log.Error("this node cannot use the API: " + status.ExpiredClientCertMessage(a.settings.Name, expiry))
	}
	return nil
}
