package status

import (
	"context"
	"crypto/x509"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/core/addon"
	"github.com/bootlet/bootlet/pkg/internal/feature/health"
	"github.com/bootlet/bootlet/pkg/internal/feature/ownobjects"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// apiTimeout limits all API queries together, so that a hung API does not hide the local node's state.
const apiTimeout = 5 * time.Second

// Observation holds the observed state of a cluster, from which its health is evaluated.
type Observation struct {
	Now time.Time
	// APIErr is the error of the API queries. If it is set, the fields that come from the API are empty.
	APIErr        error
	Nodes         []corev1.Node
	DaemonSets    []appsv1.DaemonSet
	Leases        []coordinationv1.Lease
	LeaderResults map[string]report.LeaderResult
	// Untested says, by component, why it is unknown whether its leader works.
	Untested map[string]string
	// Checks are the results of the checks of the whole cluster.
	Checks checks.Results
	// Undone holds, by add-on, the last change that was undone.
	Undone map[string]addon.Undone
	// Unfinished is set if a change of the version or the settings has begun and not ended.
	Unfinished *UnfinishedChange
	// OwnNodeOnly means that the queries used a node's credentials, which can read only that Node.
	OwnNodeOnly bool
	// Local is set if this host is one of the cluster's nodes.
	Local *LocalNode
}

// LocalNode is the state of this node that can be read without the API.
type LocalNode struct {
	Name      string
	AgentRuns bool
	Report    report.Node
	// CertificateExpiry is when the node's client certificate expires. It is zero if that is unreadable, or managed by kubeadm.
	CertificateExpiry time.Time
	// HoldsCA says that the node can sign its own certificates.
	HoldsCA, Adopted bool
	// Addresses are the recorded ones. MovedTo is set if the host has others in their place.
	Addresses, MovedTo []string
	// StoodDown is set if the node has stopped its control plane, because a recovered cluster has replaced it.
	StoodDown *nodestate.StandDown
}

// Collector reads the state of one cluster from its API and from this host.
type Collector struct {
	node           nodestate.Node
	config         *rest.Config
	client         kubernetes.Interface
	onNode, asNode bool
}

// NewCollector returns a Collector for the cluster in config. It also reads this host's state, if the host is a node of that cluster.
func NewCollector(node nodestate.Node, config *rest.Config) (Collector, error) {
	onNode, _ := SameCluster(node, config)
	config = rest.CopyConfig(config)
	if onNode {
		config.Proxy = kube.NoProxy
	}
	client, err := kubernetes.NewForConfig(config)
	asNode := onNode && config.CertFile == nodestate.KubeletClientCert
	return Collector{node: node, config: config, client: client, onNode: onNode, asNode: asNode}, err
}

// SameCluster reports whether config and this host trust an authority in common, and whether both could be read.
func SameCluster(node nodestate.Node, config *rest.Config) (same, known bool) {
	trusted, err := certutil.ParseCertsPEM(config.CAData)
	if err != nil {
		trusted, _ = certutil.CertsFromFile(config.CAFile)
	}
	own, _ := certutil.CertsFromFile(node.Path(nodestate.CAFile))
	same = slices.ContainsFunc(own, func(ca *x509.Certificate) bool { return slices.ContainsFunc(trusted, ca.Equal) })
	return same, len(own) > 0 && len(trusted) > 0
}

// Client returns the collector's API client.
func (c Collector) Client() kubernetes.Interface { return c.client }

// Config returns the configuration of the collector's API client.
func (c Collector) Config() *rest.Config { return c.config }

// Collect reads the cluster's current state. It never fails: an error of the API is returned in the field APIErr.
func (c Collector) Collect(ctx context.Context) Observation {
	var observed Observation
	if c.onNode {
		observed.Local = ReadLocal(c.node)
	}
	var running sync.WaitGroup
	if local := observed.Local; local != nil && local.StoodDown == nil {
		running.Go(func() { local.Report.Checks = local.Report.Checks.Replace(c.runChecks(ctx)) })
	}
	observed.APIErr = c.queryAPI(ctx, &observed)
	running.Wait()
	if c.onNode {
		observed.Now = time.Now()
		return observed
	}
	// This machine is not a node, and its clock may differ. The latest lease renewal gives the cluster's time.
	for _, lease := range observed.Leases {
		if renewed := lease.Spec.RenewTime; renewed != nil && renewed.After(observed.Now) {
			observed.Now = renewed.Time
		}
	}
	return observed
}

// queryAPI fills in the fields of observed that come from the API.
func (c Collector) queryAPI(ctx context.Context, observed *Observation) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := kube.CheckReady(ctx, c.client); err != nil {
		return err
	}
	observed.OwnNodeOnly = c.asNode && observed.Local != nil
	if observed.OwnNodeOnly {
		own, err := c.client.CoreV1().Nodes().Get(ctx, observed.Local.Name, metav1.GetOptions{})
		if err == nil {
			observed.Nodes = []corev1.Node{*own}
		}
		return err
	}
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	daemonSets, err := c.client.AppsV1().DaemonSets(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	leases, err := c.client.CoordinationV1().Leases(names.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	leaders, err := c.client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	observed.Nodes, observed.DaemonSets, observed.Leases = nodes.Items, daemonSets.Items, leases.Items
	observed.LeaderResults = report.ParseLeaderResults(leaders)
	observed.Untested = report.UntestedLeaders(leaders)
	if !observed.Adopted() {
		observed.Checks = append(checks.Results{ownobjects.Check(ctx, c.config)}, health.CheckNetworkPolicy(ctx, c.client)...)
		observed.Undone = c.readUndone(ctx)
		observed.Unfinished = c.readUnfinished(ctx)
	}
	return nil
}

// readUndone returns the add-ons' changes that were undone. It returns none if the kubeconfig may not read them.
func (c Collector) readUndone(ctx context.Context) map[string]addon.Undone {
	records, _ := c.client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.AddonsConfigMap, metav1.GetOptions{})
	all := map[string]addon.Undone{}
	for _, name := range []string{names.KubeProxy, names.CoreDNS} {
		if undone := addon.ParseRecord(records, name).Undone; undone != nil {
			all[name] = *undone
		}
	}
	return all
}

// ReadLocal returns this node's state, or nil if its settings cannot be read, as without root.
// It reads the seat directly, because the agent's report is stale when the agent is not running.
func ReadLocal(node nodestate.Node) *LocalNode {
	settings, err := node.Settings()
	if err != nil {
		return nil
	}
	agent, _ := report.File(node).Read()
	local := &LocalNode{
		Name: settings.Name, Addresses: settings.Addresses, Adopted: settings.Adopted(),
		AgentRuns: agent.Agent.Alive(), Report: agent.Node, StoodDown: node.StandDown(),
		HoldsCA: fsutil.TargetExists(node.Path(nodestate.PKIDir, "ca.key")),
	}
	if !local.Adopted {
		local.CertificateExpiry = node.CertificateExpiry()
	}
	if !local.AgentRuns {
		local.Report.Certificates, local.Report.Checks = nil, nil // they may have changed since
	}
	if present, moved := settings.AddressesChanged(); moved {
		local.MovedTo = present
	}
	local.Report.Kubelet = seatdir.Report(seatdir.Open(node, settings, nil).Read(), node.ProvenKubelets())
	local.Report.Kubelet.Quarantined = agent.Kubelet.Quarantined
	return local
}
