// Package certs reports and renews a node's certificates, and does its part in a rotation of the CA.
// It works on the node's own files, and where the node holds the CA it needs no API.
package certs

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/peer"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// Manager changes the certificates of one node.
// Each of its methods may be killed and run again, and returns when the node is well again or ctx ends.
type Manager struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	Runtime  *cri.Client
	// Note, if set, hears what a wait is still missing.
	Note func(string)
}

// controlPlane returns the cluster's settings if the node holds the CA, and nil on a worker.
func (m Manager) controlPlane() (*config.Cluster, error) {
	if m.Settings.Adopted() {
		return nil, hint.Errorf("this node is adopted, and its certificates are kubeadm's").Fix("use 'kubeadm certs renew'")
	}
	setup, err := m.Node.Setup()
	switch {
	case err != nil || setup.Role() == nodestate.Worker:
		return nil, err
	case !holdsCA(setup):
		return nil, hint.Errorf("this node has not finished starting its cluster").Fix("run 'bootlet up' again")
	}
	return &setup.Cluster, nil
}

// step changes the files as the node's role asks, and restarts what has missed that. A nil onWorker refuses workers.
func (m Manager) step(ctx context.Context, onControlPlane func(files, config.Cluster) error, onWorker func(files) error,
	withEtcd bool) error {
	f := filesOf(m.Node)
	cluster, err := m.controlPlane()
	if err != nil {
		return err
	}
	unlock, err := f.lock(ctx, restartsLock)
	if err != nil {
		return err
	}
	defer unlock()
	var readers []reader
	switch {
	case cluster != nil:
		readers = leaders()
		if withEtcd && cluster.Etcd.External == nil {
			readers = slices.Insert(readers, 0, m.etcdMember())
		}
		err = f.edit(ctx, func() error { return onControlPlane(f, *cluster) })
	case onWorker == nil:
		err = notControlPlane()
	default:
		err = onWorker(f)
	}
	if err != nil {
		return err
	}
	if err := m.refresh(ctx, readers...); err != nil {
		return err
	}
	return m.refreshKubelet(ctx)
}

func notControlPlane() error {
	return hint.Errorf("this node does not hold the CA").Fix("choose a control-plane node")
}

// Ensure makes a control-plane node's leaves match cluster, whose Node is taken to be this one.
func (m Manager) Ensure(ctx context.Context, cluster config.Cluster) error {
	return m.step(ctx, func(f files, recorded config.Cluster) error {
		cluster.Node = recorded.Node
		return f.ensure(cluster)
	}, nil, false)
}

// Renew replaces every leaf that was issued before since. A worker needs the API for that.
func (m Manager) Renew(ctx context.Context, since time.Time) error {
	return m.step(ctx,
		func(f files, cluster config.Cluster) error { return f.renewBefore(cluster, since) },
		func(f files) error { return m.request(ctx, f, since, nil) }, false)
}

func (m Manager) request(ctx context.Context, f files, since time.Time, ca *x509.Certificate) error {
	kubeletConfig, err := kube.Config(m.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	kubeletConfig.Timeout = requestTimeout
	client, err := kubernetes.NewForConfig(kubeletConfig)
	if err != nil {
		return err
	}
	return f.request(ctx, client, m.Settings, since, ca)
}

// NewAuthorities makes the authorities of rotation id on this control-plane node, and returns the next cluster CA in PEM.
func (m Manager) NewAuthorities(ctx context.Context, id string) (public string, err error) {
	cluster, err := m.controlPlane()
	if err != nil {
		return "", err
	} else if cluster == nil {
		return "", notControlPlane()
	}
	f := filesOf(m.Node)
	err = f.edit(ctx, func() error {
		public, err = f.newAuthorities(*cluster, id)
		return err
	})
	return public, err
}

// Trust makes the node trust the next authorities beside the present ones.
func (m Manager) Trust(ctx context.Context, id, public string) error {
	ca, err := parsePublic(public)
	if err != nil {
		return err
	}
	if err := m.fetchNext(ctx, id, ca); err != nil {
		return err
	}
	return m.step(ctx,
		func(f files, cluster config.Cluster) error { return f.trustAll(cluster, id, ca) },
		func(f files) error { return f.edit(ctx, func() error { return f.trust(pki.ClusterCA, ca) }) }, true)
}

// fetchNext gets a control-plane node the next keys, from any other that has them.
func (m Manager) fetchNext(ctx context.Context, id string, ca *x509.Certificate) error {
	f := filesOf(m.Node)
	cluster, err := m.controlPlane()
	if cluster == nil || f.signsWith(ca) {
		return err
	}
	if _, err := f.readNext(*cluster, id, ca); err == nil {
		return nil
	}
	return wait.Until(ctx, "the next keys", time.Second, m.Note, func(ctx context.Context) error {
		servers, err := m.Node.ServersFile().Read()
		if err != nil {
			return err
		}
		client, err := peer.ControlPlaneClient(servers.Addresses, f.Path(nodestate.PKIDir))
		if err != nil {
			return err
		}
		next, err := client.NextKeys(ctx, id, func(next peer.NextKeys) error { return checkNext(next, *cluster, id, ca) })
		if err != nil {
			return err
		}
		return f.edit(ctx, func() error { return f.keep(next) })
	})
}

// Reissue replaces every leaf of the old authorities. On a control-plane node the next ones sign from now on.
func (m Manager) Reissue(ctx context.Context, id, public string) error {
	ca, err := parsePublic(public)
	if err != nil {
		return err
	}
	// etcd needs no restart, since only the order of its bundle changes.
	return m.step(ctx,
		func(f files, cluster config.Cluster) error { return f.reissue(cluster, id, ca) },
		func(f files) error {
			moveToFront := func(bundle []byte) []byte { return pki.Leading(ca, bundle) }
			if err := f.edit(ctx, func() error { return f.editBundle(pki.ClusterCA, moveToFront) }); err != nil {
				return err
			}
			return m.request(ctx, f, time.Time{}, ca)
		}, false)
}

// Drop makes the node trust only the new authorities. It refuses while the node has a leaf of the old.
func (m Manager) Drop(ctx context.Context, _, public string) error {
	ca, err := parsePublic(public)
	if err != nil {
		return err
	}
	return m.step(ctx,
		func(f files, cluster config.Cluster) error { return f.dropAll(cluster, ca) },
		func(f files) error {
			return f.edit(ctx, func() error {
				return f.drop(map[string]*x509.Certificate{pki.ClusterCA: ca}, f.kubeletLeaves(m.Settings.Name, m.Settings.Addresses))
			})
		}, true)
}
