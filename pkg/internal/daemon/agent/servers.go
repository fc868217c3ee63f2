package agent

import (
	"context"
	"net"
	"slices"
	"strconv"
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

// rolePatience is short because every checkpoint waits meanwhile.
const rolePatience = 2 * time.Second

// followServers returns the job that keeps the proxy's list, and the depot open while this node is on it.
func (a *agent) followServers(jobs *sync.WaitGroup) func(context.Context) error {
	var servers nodestate.Servers
	var closeDepot context.CancelFunc
	return func(ctx context.Context) error {
		if kept, err := a.node.ServersFile().Read(); err == nil {
			servers = kept
		}
		list, _ := a.api.connection.Load().servers.One()
		if addresses, err := nodestate.ParseServers(list); err == nil {
			servers.Addresses, servers.Local = addresses, slices.Contains(addresses, a.settings.Addresses[0])
		}
		if servers.Local && closeDepot == nil {
			open, cancel := context.WithCancel(ctx)
			closeDepot = cancel
			jobs.Go(func() {
				serve := func(ctx context.Context) error { return peer.Serve(ctx, a.node, a.log, a.recoveries.Announced) }
				wait.NewTrigger().Reconcile(open, recheckEvery, serve,
					func(err error) { a.log.Warn("could not serve kubelets to other nodes", "error", err) })
			})
		} else if !servers.Local && closeDepot != nil {
			closeDepot()
			closeDepot = nil
		}
		if len(servers.Addresses) == 0 {
			return nil
		}
		return a.node.ServersFile().Write(servers)
	}
}

// RoleLost believes only another node's API server: this node's own may be the very checkpoint in question.
// The list of servers is never empty, so the last control-plane node never hears that it is none.
func (a *api) RoleLost(ctx context.Context) bool {
	if own, known := a.node(); known && names.IsControlPlane(own.Labels) {
		return false
	}
	servers, err := a.host.ServersFile().Read()
	if err != nil || servers.Local {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, rolePatience)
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

func (a *api) deniesRole(ctx context.Context, address string) bool {
	other, err := kube.Config(a.host.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return false
	}
	other.Host = "https://" + net.JoinHostPort(address, strconv.Itoa(config.APIServerPort))
	client, err := corev1client.NewForConfig(other)
	if err != nil {
		return false
	}
	defer utilnet.CloseIdleConnectionsFor(client.RESTClient().(*rest.RESTClient).Client.Transport)
	own, err := client.Nodes().Get(ctx, a.nodeName, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || err == nil && !names.IsControlPlane(own.Labels)
}

// checkCredential puts the reason in the journal of a node that can tell the API nothing.
func (a *agent) checkCredential(context.Context) error {
	if expiry := a.node.CertificateExpiry(); !a.settings.Adopted() && !expiry.IsZero() && time.Now().After(expiry) {
		a.log.Error("this node cannot use the API: " + status.Expired(a.settings.Name, expiry))
	}
	return nil
}
