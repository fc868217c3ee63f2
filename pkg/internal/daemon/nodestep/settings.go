package nodestep

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/v1alpha1"
	"github.com/bootlet/bootlet/pkg/internal/core/addresslease"
	"github.com/bootlet/bootlet/pkg/internal/core/operation"
	"github.com/bootlet/bootlet/pkg/internal/core/upgrade"
	"github.com/bootlet/bootlet/pkg/internal/feature/certs"
	"github.com/bootlet/bootlet/pkg/internal/feature/install"
	"github.com/bootlet/bootlet/pkg/internal/feature/preflight"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/util/linux"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

// nextSettings returns the settings that the Operation is applying, merged with those that are specific to this
// node. Only a control-plane node can read them.
func (e *Executor) nextSettings(ctx context.Context) (next config.Cluster, err error) {
	own, err := e.Node.Cluster()
	if err != nil {
		return next, err
	}
	client, err := kube.AdminClient(e.Node, kube.ViaProxy, kube.RequestTimeout)
	if err != nil {
		return next, err
	}
	err = wait.Until(ctx, "the cluster's settings", poll, nil, func(ctx context.Context) error {
		secret, err := client.CoreV1().Secrets(names.Namespace).Get(ctx, names.SettingsSecret, metav1.GetOptions{})
		if err != nil {
			return err
		}
		settings, err := operation.SettingsOf(secret)
		if err != nil {
			return wait.Permanent(err)
		}
		next = settings.Next()
		// A node that was recovered on another link stays without the virtual address, until an Operation changes that.
		if address, err := netip.ParseAddr(next.VirtualIP); err == nil && own.VirtualIP == "" &&
			next.VirtualIP == settings.Applied.VirtualIP && !linux.IsOnLink(address) {
			next.VirtualIP = ""
		}
		return nil
	})
	next.Node = own.Node
	next.ReleaseURL, next.CNIReleaseURL = own.ReleaseURL, own.CNIReleaseURL
	next.ContainerRuntime = own.WithNodeSettings(next).ContainerRuntime
	next.Etcd.External = own.Etcd.External
	return next, cmp.Or(err, next.Validate())
}

// configure issues the certificates that the next settings need, and with changesEtcd also restarts etcd with those settings.
func (e *Executor) configure(ctx context.Context, keys certs.Manager, changesEtcd bool) error {
	// An interrupted trial of etcd is finished first, since the API may be down until then.
	if err := e.finishEtcdTrial(ctx, e.restartEtcd); err != nil {
		return err
	}
	next, err := e.nextSettings(ctx)
	if err != nil {
		return err
	}
	if err := e.prepareControlPlane(ctx, keys, next); err != nil || !changesEtcd {
		return err
	}
	if err := e.updateEtcd(ctx, next); err != nil {
		return err
	}
	return e.recordEtcdMinor(next)
}

// recordEtcdMinor stores a new minor of etcd in the node's setup file ahead of the other settings. A recovery starts the etcd that
// this file names, also through a backup, and the earlier minor cannot read the member's data.
func (e *Executor) recordEtcdMinor(next config.Cluster) error {
	kept, err := e.Node.Setup()
	if err != nil || !upgrade.IsLaterMinor(next.EtcdVersion(), kept.Cluster.EtcdVersion()) {
		return err
	}
	kept.Cluster.Etcd.Version = next.EtcdVersion()
	return e.Node.SetupFile().Write(kept)
}

// prepareControlPlane writes the certificates and files that the control plane needs under the next settings.
func (e *Executor) prepareControlPlane(ctx context.Context, keys certs.Manager, next config.Cluster) error {
	own, err := e.Node.Cluster()
	if err != nil {
		return err
	}
	if address, err := netip.ParseAddr(next.VirtualIP); err == nil && next.VirtualIP != own.VirtualIP {
		// After an aborted Operation, another of the cluster's nodes may be the one that answers there.
		if err := preflight.CheckVirtualIP(ctx, address, !e.isLeased(ctx, own, address)); err != nil {
			return err
		}
	}
	if next.Profile != "" {
		if err := install.WriteControlPlaneFiles(e.Node); err != nil {
			return err
		}
	}
	// No node holds a new virtual address until the settings are recorded. Only then does admin.conf get it.
	if next.VirtualIP != "" {
		next.ExtraSANs = append(slices.Clone(next.ExtraSANs), next.VirtualIP)
	}
	next.VirtualIP = own.VirtualIP
	// Likewise, the old endpoint serves until then.
	if host, _, err := net.SplitHostPort(next.Endpoint); err == nil {
		next.ExtraSANs = append(slices.Clone(next.ExtraSANs), host)
	}
	next.Endpoint = own.Endpoint
	return keys.EnsureLeaves(ctx, next)
}

// isLeased reports whether a node of the cluster has taken the lease of a virtual address.
func (e *Executor) isLeased(ctx context.Context, cluster config.Cluster, address netip.Addr) bool {
	client, err := etcd.DialOwn(e.Node, cluster)
	if err != nil {
		return false
	}
	lease := client.Key(addresslease.Key(address))
	defer lease.Close()
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	holder, _, err := lease.Read(ctx)
	return err == nil && holder != ""
}

// recordSettings stores the next settings in the node's setup file, which backups, joins and recoveries read.
func (e *Executor) recordSettings(ctx context.Context, spec v1alpha1.NodeStepSpec) error {
	next, err := e.nextSettings(ctx)
	if err != nil {
		return err
	}
	kept, err := e.Node.Setup()
	if err != nil {
		return err
	}
	if kept.Cluster.KubernetesVersion != next.KubernetesVersion {
		e.updateKubectl(ctx, spec, next)
	}
	if spec.Certificates || kept.Cluster.VirtualIP != next.VirtualIP {
		if err := (certs.Manager{Node: e.Node, Settings: e.Settings, Runtime: e.Runtime}).EnsureLeaves(ctx, next); err != nil {
			return err
		}
	}
	kept.Cluster = next
	return e.Node.SetupFile().Write(kept)
}
