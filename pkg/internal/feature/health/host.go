package health

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeobject"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/podnet"
)

// Host runs the checks that start from a node.
type Host struct {
	Node     nodestate.Node
	Settings nodestate.Settings
	// Client needs only a node's rights.
	Client kubernetes.Interface
	// StrictDNS makes the check dns fail if any of many lookups does. Without it one answer passes, so a lost packet raises no alarm.
	StrictDNS bool
}

// NetworkChecks returns the names of the checks that Network runs.
func NetworkChecks() []checks.Name {
	return []checks.Name{checks.Service, checks.DNS, checks.PodNetwork, checks.CNIConfig}
}

// Network checks the API's Service, the cluster's DNS and, if this node has routes to others, the pod network.
func (h Host) Network(ctx context.Context) checks.Results {
	proven, _ := h.Node.ProvenKubelets().Last()
	paths, _ := podnet.Paths() // the job that sets the routes reports such an error
	if len(paths) == 0 {
		return append(h.services(ctx, proven), h.cniConfig()...)
	}
	podNetwork := make(chan checks.Result, 1)
	go func() { podNetwork <- checkPaths(ctx, h.timeout(), paths) }()
	return slices.Concat(h.services(ctx, proven), checks.Results{<-podNetwork}, h.cniConfig())
}

func (h Host) timeout() time.Duration { return h.Settings.Seat.ScaleDuration(answerTimeout) }

// services checks the API's Service, and the DNS server that this kubelet gives its pods.
func (h Host) services(ctx context.Context, kubelet nodestate.Revision) checks.Results {
	setup, _ := h.Node.Setup() // an adopted node has none
	observed := serviceObservation{cluster: setup.Cluster, managed: setup.Role() != nodestate.Blank}
	address, err := h.apiServiceAddress(ctx)
	if err != nil {
		return checks.Results{checks.Service.Result(checks.Unknown, "%v", err), checks.DNS.Result(checks.Unknown, "%v", err)}
	}
	var running sync.WaitGroup
	running.Go(func() { observed.serviceErr = reachAPIService(ctx, h.timeout(), net.JoinHostPort(address, "443")) })
	running.Go(func() {
		observed.dnsErr = errors.New("the kubelet's config has no clusterDNS")
		if dns := dnsOf(kubelet); len(dns.Servers) > 0 {
			observed.dnsErr = resolveAt(ctx, h.timeout(), dns.Servers[0], dns.Domain, address, h.StrictDNS)
		}
	})
	running.Wait()
	if observed.dnsErr != nil {
		h.observeDNS(ctx, &observed)
	}
	return checks.Results{observed.serviceResult(), observed.dnsResult()}
}

func dnsOf(kubelet nodestate.Revision) kubeletconfig.DNS {
	return kubeletconfig.Settings{Flags: kubelet.Args, Config: kubelet.Config}.DNS()
}

// apiServiceAddress returns the IP address of the API's Service. Only an adopted node has to ask the API.
func (h Host) apiServiceAddress(ctx context.Context) (string, error) {
	setup, _ := h.Node.Setup() // the API is asked instead
	if addresses := setup.Cluster.APIServiceAddresses(); len(addresses) > 0 {
		return addresses[0], nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	service, err := h.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{ResourceVersion: "0"})
	if err != nil {
		return "", errors.New("the API does not tell its Service's address")
	}
	return service.Spec.ClusterIP, nil
}

// observeDNS asks the API whether the cluster has a DNS Service, and whether this node is Ready.
func (h Host) observeDNS(ctx context.Context, observed *serviceObservation) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	cached := metav1.GetOptions{ResourceVersion: "0"}
	_, err := h.Client.CoreV1().Services(names.Namespace).Get(ctx, names.DNSService, cached)
	observed.noDNSService = apierrors.IsNotFound(err)
	own, err := h.Client.CoreV1().Nodes().Get(ctx, h.Settings.Name, cached)
	observed.ready = err == nil && kubeobject.IsNodeReady(own)
}

// serviceObservation is all that the results of the checks service and dns depend on.
type serviceObservation struct {
	// managed says that bootlet made the cluster, with these settings.
	managed            bool
	cluster            config.Cluster
	serviceErr, dnsErr error
	// These are known only if dnsErr is set.
	noDNSService, ready bool
}

// hasNoRoute reports whether the host itself cannot reach Services, as when it has no default route. Its pods still may.
func (o serviceObservation) hasNoRoute() bool { return errors.Is(o.serviceErr, syscall.ENETUNREACH) }

// serviceResult fails only where Services are bootlet's to provide.
func (o serviceObservation) serviceResult() checks.Result {
	result := checks.Service.From(o.serviceErr)
	if o.serviceErr != nil && (!o.managed || o.cluster.KubeProxy.Disabled || o.hasNoRoute()) {
		result.State = checks.Unknown
	}
	return result
}

// dnsResult fails where the cluster is meant to have DNS. If its network is the user's, silence may be a NetworkPolicy that lets only
// pods through, so it takes a wrong answer or a refusal.
func (o serviceObservation) dnsResult() checks.Result {
	result := checks.DNS.From(o.dnsErr)
	provided := o.managed && !o.cluster.KubeProxy.Disabled && !o.cluster.CoreDNS.Disabled && !o.cluster.PodNetwork.Disabled
	switch {
	case o.dnsErr == nil:
	case o.noDNSService:
		return checks.DNS.Result(checks.Unknown, "the cluster has no Service %s/%s", names.Namespace, names.DNSService)
	case o.hasNoRoute(), !provided && (!o.ready || o.serviceErr != nil || errors.Is(o.dnsErr, errNoAnswer)):
		result.State = checks.Unknown
	}
	return result
}
