package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

// defaultProxyMetrics is where kube-proxy serves its metrics, unless its config says otherwise.
const defaultProxyMetrics = "127.0.0.1:10249"

// CoreDNSPod asks one pod of CoreDNS, at its own address, for the API's Service. Silence is Unknown, since a NetworkPolicy may
// let only pods through.
func (h Host) CoreDNSPod(ctx context.Context, pod *corev1.Pod) checks.Result {
	kubelet, _ := h.Node.ProvenKubelets().Last()
	address, err := h.apiServiceAddress(ctx)
	if err == nil {
		err = resolveAt(ctx, h.timeout(), pod.Status.PodIP, dnsOf(kubelet).Domain, address, false)
	}
	if errors.Is(err, errNoAnswer) {
		return checks.CoreDNS.Result(checks.Unknown, "%v", err)
	}
	return checks.CoreDNS.From(err)
}

// KubeProxy checks that this node's kube-proxy has written its rules. The rules of an earlier pod stay, so a Service that
// answers does not show that. With andService, the API's Service must answer too.
func (h Host) KubeProxy(ctx context.Context, andService bool) checks.Result {
	service, err := h.apiServiceAddress(ctx)
	if err != nil {
		return checks.KubeProxy.Result(checks.Unknown, "%v", err)
	}
	// Its /livez and /healthz pass before the first write.
	url := "http://" + h.proxyMetricsAddress(ctx) + "/metrics"
	err = anyAttempt(ctx, h.timeout(), func(ctx context.Context) error {
		metrics, err := probe.Metrics(ctx, url)
		if err != nil {
			return fmt.Errorf("it does not answer at %s", url)
		} else if !hasWrittenRules(metrics, service) {
			return errors.New("it has not written the rules for Services; see its log")
		}
		return nil
	})
	if err == nil && andService {
		err = reachAPIService(ctx, h.timeout(), net.JoinHostPort(service, "443"))
	}
	return checks.KubeProxy.From(err)
}

// hasWrittenRules reports whether kube-proxy's metrics show a write of the rules for a Service's IP family.
// Before Kubernetes 1.33, the metric has no label for the family.
func hasWrittenRules(metrics map[string]*dto.MetricFamily, service string) bool {
	other := corev1.IPv6Protocol
	if address, _ := netip.ParseAddr(service); address.Is6() {
		other = corev1.IPv4Protocol
	}
	return slices.ContainsFunc(metrics["kubeproxy_sync_proxy_rules_last_timestamp_seconds"].GetMetric(), func(m *dto.Metric) bool {
		isOther := slices.ContainsFunc(m.GetLabel(), func(label *dto.LabelPair) bool { return label.GetValue() == string(other) })
		return !isOther && m.GetGauge().GetValue() > 0
	})
}

// proxyMetricsAddress returns the host and port of kube-proxy's metrics, from the ConfigMap that its pod mounts.
func (h Host) proxyMetricsAddress(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	var config struct{ MetricsBindAddress string }
	if configMap, err := h.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.KubeProxy, metav1.GetOptions{}); err == nil {
		_ = yaml.Unmarshal([]byte(configMap.Data["config.conf"]), &config) // kube-proxy does not start with such a file
	}
	// Go connects to the local host if the address is unspecified. kube-proxy adds its usual port to one that has none.
	if address, err := netip.ParseAddrPort(config.MetricsBindAddress); err == nil {
		return address.String()
	} else if host, err := netip.ParseAddr(config.MetricsBindAddress); err == nil {
		return netip.AddrPortFrom(host, netip.MustParseAddrPort(defaultProxyMetrics).Port()).String()
	}
	return defaultProxyMetrics
}
