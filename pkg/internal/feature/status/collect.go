package status

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/report"
	"github.com/bootlet/bootlet/pkg/internal/system/kube"
	"github.com/bootlet/bootlet/pkg/internal/system/seatdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// apiPatience keeps a hung API from hiding what this node knows.
const apiPatience = 5 * time.Second

// Facts are what Judge needs.
type Facts struct {
	Now time.Time
	// APIErr says why the fields after it are unknown.
	APIErr     error
	Nodes      []corev1.Node
	DaemonSets []appsv1.DaemonSet
	Leases     []coordinationv1.Lease
	Verdicts   map[string]report.LeaderResult
	// Untested says, by component, why it is unknown whether its leader works.
	Untested map[string]string
	// OwnNodeOnly says that a node has asked, which may see nothing else.
	OwnNodeOnly bool
	// Local is set on one of the cluster's nodes.
	Local *Local
}

// Local is what this host shows without the API.
type Local struct {
	Name      string
	AgentRuns bool
	Report    report.Node
	// CertificateExpiry is that of the node's credential, if it can be read and is not kubeadm's affair.
	CertificateExpiry time.Time
	// HoldsCA says that the node can sign its own certificates.
	HoldsCA, Adopted bool
	// Addresses are the recorded ones. MovedTo is set if the host has others in their place.
	Addresses, MovedTo []string
	// StoodDown is set if the node has stopped itself for a recovered cluster.
	StoodDown *nodestate.StandDown
}

// Collector gathers Facts about one cluster.
type Collector struct {
	node           nodestate.Node
	config         *rest.Config
	client         kubernetes.Interface
	onNode, asNode bool
}

// NewCollector looks at this host too, if it is a node of the cluster that config names.
func NewCollector(node nodestate.Node, config *rest.Config) (Collector, error) {
	onNode, _ := SameCluster(node, config)
	config = rest.CopyConfig(config)
	if onNode {
		config.Proxy = kube.Direct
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

// Client is the one with which it asks.
func (c Collector) Client() kubernetes.Interface { return c.client }

// Config is that of its client.
func (c Collector) Config() *rest.Config { return c.config }

// Collect never fails: what cannot be learned is one of the facts.
func (c Collector) Collect(ctx context.Context) Facts {
	var facts Facts
	if c.onNode {
		facts.Local = ReadLocal(c.node)
	}
	facts.APIErr = c.askAPI(ctx, &facts)
	if c.onNode {
		facts.Now = time.Now()
		return facts
	}
	// Another machine's clock may be off. The API servers' own leases keep the cluster's.
	for _, lease := range facts.Leases {
		if renewed := lease.Spec.RenewTime; renewed != nil && renewed.After(facts.Now) {
			facts.Now = renewed.Time
		}
	}
	return facts
}

func (c Collector) askAPI(ctx context.Context, facts *Facts) error {
	ctx, cancel := context.WithTimeout(ctx, apiPatience)
	defer cancel()
	if err := kube.Ready(ctx, c.client); err != nil {
		return err
	}
	facts.OwnNodeOnly = c.asNode && facts.Local != nil
	if facts.OwnNodeOnly {
		own, err := c.client.CoreV1().Nodes().Get(ctx, facts.Local.Name, metav1.GetOptions{})
		if err == nil {
			facts.Nodes = []corev1.Node{*own}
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
	verdicts, err := c.client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.LeadersConfigMap, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	facts.Nodes, facts.DaemonSets, facts.Leases = nodes.Items, daemonSets.Items, leases.Items
	facts.Verdicts = report.ParseLeaderResults(verdicts)
	facts.Untested = report.UntestedLeaders(verdicts)
	return nil
}

// ReadLocal reads the seat itself, which stays true when the agent is gone. Without root it finds nothing.
func ReadLocal(node nodestate.Node) *Local {
	settings, err := node.Settings()
	if err != nil {
		return nil
	}
	agent, _ := report.File(node).Read()
	local := &Local{
		Name: settings.Name, Addresses: settings.Addresses, Adopted: settings.Adopted(),
		AgentRuns: agent.Agent.Alive(), Report: agent.Node, StoodDown: node.StandDown(),
		HoldsCA: fsutil.Reachable(node.Path(nodestate.PKIDir, "ca.key")),
	}
	if !local.Adopted {
		local.CertificateExpiry = node.CertificateExpiry()
	}
	if !local.AgentRuns {
		local.Report.Certificates = nil // they may have been renewed since
	}
	if present, moved := settings.Moved(); moved {
		local.MovedTo = present
	}
	local.Report.Kubelet = seatdir.Report(seatdir.Open(node, settings, nil).Look(), node.ProvenKubelets())
	local.Report.Kubelet.Quarantined = agent.Kubelet.Quarantined
	return local
}
