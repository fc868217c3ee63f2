package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/addresslease"
	"github.com/bootlet/bootlet/pkg/internal/system/apihealth"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/virtualip"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

const (
	// leasePoll is how often a node reads the lease. Each request gets twice that time, so that one to a dead etcd leader is soon repeated.
	leasePoll = addresslease.RenewEvery / 2
	// addressLifetime is how long the holder keeps the address without word from etcd. It outlasts an election there.
	addressLifetime = addresslease.Duration + addresslease.RenewEvery
	// A new holder announces the address at each of its first polls, and then once in that many. A host that has missed them all
	// would go on sending to a former holder, which forwards just enough of each connection for it to hang.
	announcements = 5
)

// addressKeeper holds the cluster's virtual address on this node while the node has its lease.
type addressKeeper struct {
	*agent
	address   netip.Addr
	observer  addresslease.Observer
	lease     *etcd.Key
	apiServer *apihealth.Prober
	// isJoining says that the host has the control plane's keys, and not yet its role.
	isJoining bool
	// confirmations counts the reads in a row that have named this node as the holder.
	confirmations           int
	checkedAt, failingSince time.Time
}

// keepVirtualIP is the job that takes part in the lease for the virtual address, on a control-plane node of a cluster that has one.
func (a *agent) keepVirtualIP() func(context.Context) time.Duration {
	k := &addressKeeper{agent: a}
	return func(ctx context.Context) time.Duration {
		// The settings and the keys change seldom, and reading them costs more than the rest.
		if k.lease == nil || time.Since(k.checkedAt) > 10*leasePoll {
			k.configure()
		}
		if k.lease == nil && k.isJoining {
			return addresslease.RenewEvery
		} else if k.lease == nil {
			return recheckEvery
		}
		switch err := k.sync(ctx); {
		case err == nil || ctx.Err() != nil:
			k.failingSince = time.Time{}
		case k.failingSince.IsZero():
			k.failingSince = time.Now()
		case time.Since(k.failingSince) > 30*leasePoll:
			a.log.Warn("cannot take part in holding the virtual address", "error", err)
			// The keys may have been renewed since they were read.
			k.failingSince = time.Time{}
			k.disconnect()
		}
		return a.settings.Seat.ScaleDuration(leasePoll)
	}
}

// configure reads the virtual address, and connects to etcd if this node may hold it.
func (k *addressKeeper) configure() {
	k.checkedAt = time.Now()
	setup, _ := k.node.Setup() // an adopted node has none
	address, _ := netip.ParseAddr(setup.Cluster.VirtualIP)
	k.isJoining = address.IsValid() && setup.Role() != nodestate.ControlPlane && k.node.Has(nodestate.PKIDir, "ca.key")
	if setup.Role() != nodestate.ControlPlane {
		address = netip.Addr{}
	}
	if address != k.address {
		k.disconnect()
		k.address, k.confirmations = address, 0
		k.observer = addresslease.Observer{Node: k.settings.Name, Slowdown: k.settings.Seat.SlowdownFactor()}
	}
	if !address.IsValid() || k.lease != nil {
		return
	}
	client, err := etcd.DialOwn(k.node, setup.Cluster)
	if err != nil {
		k.log.Warn("cannot hold the virtual address", "error", err)
		return
	}
	k.lease = client.Key(addresslease.Key(address))
	k.apiServer = apihealth.NewProber(config.APIServerAt("127.0.0.1"), k.clientTLS, time.Second)
}

func (k *addressKeeper) disconnect() {
	if k.lease != nil {
		k.lease.Close()
		k.apiServer.Close()
		k.lease = nil
	}
}

func (k *addressKeeper) clientTLS() (*tls.Config, error) {
	own, err := kube.Config(k.node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return nil, err
	}
	return rest.TLSConfigFor(own)
}

// sync reads the lease, renews or takes it if that is due, and holds or releases the address.
func (k *addressKeeper) sync(ctx context.Context) error {
	link, err := linux.LinkOf(k.address)
	if err != nil {
		return err
	}
	var record addresslease.Record
	err = k.within(ctx, func(ctx context.Context) (err error) {
		record.Holder, record.Revision, err = k.lease.Read(ctx)
		return err
	})
	if err != nil {
		return err
	}
	// A holder keeps the address even if its write fails, as when etcd is out of space.
	var writeErr error
	holds := record.Holder == k.settings.Name
	if k.observer.Observe(record, time.Now()) && k.within(ctx, k.checkAPIServer) == nil {
		writeErr = k.within(ctx, func(ctx context.Context) error {
			written, err := k.lease.Swap(ctx, record.Revision, k.settings.Name)
			holds = holds || written
			return err
		})
	}
	if !holds {
		if k.confirmations > 0 {
			k.log.Info("another node has taken the virtual address", "address", k.address, "holder", record.Holder)
		}
		k.confirmations = 0
		return errors.Join(writeErr, virtualip.Release(link, k.address))
	}
	if k.confirmations++; k.confirmations == 1 {
		k.log.Info("this node holds the virtual address", "address", k.address, "link", link.Name)
	}
	err = virtualip.Hold(link, k.address, k.settings.Seat.ScaleDuration(addressLifetime))
	if err == nil && (k.confirmations <= announcements || k.confirmations%announcements == 0) {
		err = virtualip.Announce(link, k.address)
	}
	return errors.Join(writeErr, err)
}

func (k *addressKeeper) checkAPIServer(ctx context.Context) error {
	_, err := k.apiServer.Probe(ctx)
	return err
}

// within calls request with the timeout for one request.
func (k *addressKeeper) within(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, k.settings.Seat.ScaleDuration(2*leasePoll))
	defer cancel()
	return request(ctx)
}
