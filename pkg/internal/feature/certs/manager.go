// Package certs reports and renews a node's certificates, and performs the node's steps of a rotation of the CA or the keys.
// It works on the node's own files, and needs no API on a node that holds the CA.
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

// Manager changes the certificates of one node. Each method can be run again after a kill.
// Those that restart a component return when it is healthy again, or when ctx ends.
type Manager struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	Runtime  *cri.Client
	// Note, if set, receives the reason why a wait continues.
	Note func(string)
}

// controlPlaneConfig returns the cluster's settings on a node that holds the CA, and nil on a worker.
// It fails on a node that is adopted or has not finished its setup.
func (m Manager) controlPlaneConfig() (*config.Cluster, error) {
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

// changeAndRestart runs onControlPlane or onWorker, by the node's role, and then restarts the components and the kubelet if they still
// use old files. It restarts etcd only if withEtcd is set. If onWorker is nil, it fails on a worker.
func (m Manager) changeAndRestart(ctx context.Context, onControlPlane func(nodeFiles, config.Cluster) error, onWorker func(nodeFiles) error,
	withEtcd bool) error {
	f := filesOf(m.Node)
	cluster, err := m.controlPlaneConfig()
	if err != nil {
		return err
	}
	unlock, err := f.lock(ctx, restartsLock)
	if err != nil {
		return err
	}
	defer unlock()
	var components []component
	switch {
	case cluster != nil:
		components = managerAndScheduler()
		if withEtcd && cluster.Etcd.External == nil {
			components = slices.Insert(components, 0, m.etcdComponent())
		}
		err = f.edit(ctx, func() error { return onControlPlane(f, *cluster) })
	case onWorker == nil:
		err = errNotControlPlane()
	default:
		err = onWorker(f)
	}
	if err != nil {
		return err
	}
	if err := m.restartStaleComponents(ctx, components...); err != nil {
		return err
	}
	return m.restartKubeletAndWait(ctx)
}

func errNotControlPlane() error {
	return hint.Errorf("this node does not hold the CA").Fix("choose a control-plane node")
}

// EnsureLeaves updates a control-plane node's leaves to match cluster. It ignores cluster.Node, and uses this node's settings.
func (m Manager) EnsureLeaves(ctx context.Context, cluster config.Cluster) error {
	return m.changeAndRestart(ctx, func(f nodeFiles, recorded config.Cluster) error {
		cluster.Node = recorded.Node
		return f.ensureLeaves(cluster)
	}, nil, false)
}

// Renew replaces every leaf that was issued before since. A worker needs the API for that.
func (m Manager) Renew(ctx context.Context, since time.Time) error {
	return m.changeAndRestart(ctx,
		func(f nodeFiles, cluster config.Cluster) error { return f.renewBefore(cluster, since) },
		func(f nodeFiles) error { return m.requestKubeletCerts(ctx, f, since, nil) }, false)
}

func (m Manager) requestKubeletCerts(ctx context.Context, f nodeFiles, since time.Time, ca *x509.Certificate) error {
	kubeletConfig, err := kube.Config(m.Node.Path(nodestate.KubeletKubeconfig))
	if err != nil {
		return err
	}
	kubeletConfig.Timeout = requestTimeout
	client, err := kubernetes.NewForConfig(kubeletConfig)
	if err != nil {
		return err
	}
	return f.requestKubeletCerts(ctx, client, m.Settings, since, ca)
}

// NewAuthorities creates the next CAs for rotation id on this control-plane node, and returns the next cluster CA in PEM.
func (m Manager) NewAuthorities(ctx context.Context, id string) (caPEM string, err error) {
	cluster, err := m.controlPlaneConfig()
	if err != nil {
		return "", err
	} else if cluster == nil {
		return "", errNotControlPlane()
	}
	f := filesOf(m.Node)
	err = f.edit(ctx, func() error {
		caPEM, err = f.newAuthorities(*cluster, id)
		return err
	})
	return caPEM, err
}

// TrustNextCA adds the next CAs of rotation id to the node's bundles, beside the current ones.
func (m Manager) TrustNextCA(ctx context.Context, id, caPEM string) error {
	ca, err := parseNextCA(caPEM)
	if err != nil {
		return err
	}
	if err := m.fetchNextKeys(ctx, id, ca); err != nil {
		return err
	}
	return m.changeAndRestart(ctx,
		func(f nodeFiles, cluster config.Cluster) error { return f.trustNextCAs(cluster, id, ca) },
		func(f nodeFiles) error { return f.edit(ctx, func() error { return f.addToBundle(pki.ClusterCA, ca) }) }, true)
}

// fetchNextKeys downloads the keys of the next CAs from another control-plane node, unless this one has them or is a worker.
func (m Manager) fetchNextKeys(ctx context.Context, id string, ca *x509.Certificate) error {
	f := filesOf(m.Node)
	cluster, err := m.controlPlaneConfig()
	if cluster == nil || f.signsWith(ca) {
		return err
	}
	if _, err := f.readNextKeys(*cluster, id, ca); err == nil {
		return nil
	}
	return m.downloadNextKeys(ctx, id, func(next peer.NextKeys) error { return checkNextKeys(next, *cluster, id, ca) })
}

// downloadNextKeys stores a rotation's keys from the first control-plane node whose answer passes check.
func (m Manager) downloadNextKeys(ctx context.Context, id string, check func(peer.NextKeys) error) error {
	f := filesOf(m.Node)
	return wait.Until(ctx, "the next keys", time.Second, m.Note, func(ctx context.Context) error {
		servers, err := m.Node.ServersFile().Read()
		if err != nil {
			return err
		}
		client, err := peer.ControlPlaneClient(servers.Addresses, f.Path(nodestate.PKIDir))
		if err != nil {
			return err
		}
		next, err := client.NextKeys(ctx, id, check)
		if err != nil {
			return err
		}
		return f.edit(ctx, func() error { return f.writeNextKeys(next) })
	})
}

// Reissue replaces every leaf that the old CAs signed. On a control-plane node, the next CAs become the signers.
func (m Manager) Reissue(ctx context.Context, id, caPEM string) error {
	ca, err := parseNextCA(caPEM)
	if err != nil {
		return err
	}
	// etcd needs no restart, since only the order of its bundle changes.
	return m.changeAndRestart(ctx,
		func(f nodeFiles, cluster config.Cluster) error { return f.reissue(cluster, id, ca) },
		func(f nodeFiles) error {
			moveToFront := func(bundle []byte) []byte { return pki.WithFirst(ca, bundle) }
			if err := f.edit(ctx, func() error { return f.editBundle(pki.ClusterCA, moveToFront) }); err != nil {
				return err
			}
			return m.requestKubeletCerts(ctx, f, time.Time{}, ca)
		}, false)
}

// DropOldCA removes the old CAs from the node's bundles. It refuses while the node has a leaf that they signed.
func (m Manager) DropOldCA(ctx context.Context, _, caPEM string) error {
	ca, err := parseNextCA(caPEM)
	if err != nil {
		return err
	}
	return m.changeAndRestart(ctx,
		func(f nodeFiles, cluster config.Cluster) error { return f.dropAllOldCAs(cluster, ca) },
		func(f nodeFiles) error {
			return f.edit(ctx, func() error {
				return f.dropOldCAs(map[string]*x509.Certificate{pki.ClusterCA: ca}, f.kubeletLeaves(m.Settings.Name, m.Settings.Addresses))
			})
		}, true)
}
