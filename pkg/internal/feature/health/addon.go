package health

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/checks"
	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/util/probe"
)

// defaultProxyHealth is where kube-proxy serves its health, unless its config says otherwise.
const defaultProxyHealth = "0.0.0.0:10256"

// CoreDNSPod asks one pod of CoreDNS, at its own address, for the API's Service.
func (h Host) CoreDNSPod(ctx context.Context, pod *corev1.Pod) checks.Result {
	setup, _ := h.Node.Setup() // the API is asked instead
	kubelet, _ := h.Node.ProvenKubelets().Last()
	address, err := h.apiServiceAddress(ctx, setup)
	if err == nil {
		err = resolveAt(ctx, h.timeout(), pod.Status.PodIP, dnsOf(kubelet).Domain, address)
	}
	return checks.CoreDNS.From(err)
}

// KubeProxy checks that this node's kube-proxy has written its rules. The rules of an earlier pod stay, so a Service that
// answers does not show that. With andService, the API's Service must answer too.
func (h Host) KubeProxy(ctx context.Context, andService bool) checks.Result {
	url := "http://" + h.proxyHealthAddress(ctx) + "/livez"
	transport := &http.Transport{DisableKeepAlives: true}
	err := anyAttempt(ctx, h.timeout(), func(ctx context.Context) error {
		code, body, err := probe.Get(ctx, transport, url)
		if err != nil {
			return fmt.Errorf("it does not answer at %s", url)
		}
		// The format of this time differs between versions, and only the zero time begins with the year 1.
		var health struct{ LastUpdated string }
		if code != http.StatusOK || json.Unmarshal(body, &health) != nil || strings.HasPrefix(health.LastUpdated, "0001") {
			return errors.New("it has not written the rules for Services; see its log")
		}
		return nil
	})
	if err == nil && andService {
		setup, _ := h.Node.Setup()                    // the API is asked instead
		address, _ := h.apiServiceAddress(ctx, setup) // only an adopted node can fail here, and its kube-proxy has no gate
		err = reachAPIService(ctx, h.timeout(), net.JoinHostPort(address, "443"))
	}
	return checks.KubeProxy.From(err)
}

// proxyHealthAddress returns the host and port of kube-proxy's health check, from the ConfigMap that its pod mounts.
func (h Host) proxyHealthAddress(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	var config struct{ HealthzBindAddress string }
	if configMap, err := h.Client.CoreV1().ConfigMaps(names.Namespace).Get(ctx, names.KubeProxy, metav1.GetOptions{}); err == nil {
		_ = yaml.Unmarshal([]byte(configMap.Data["config.conf"]), &config) // kube-proxy does not start with such a file
	}
	address, err := netip.ParseAddrPort(config.HealthzBindAddress)
	if err != nil {
		address = netip.MustParseAddrPort(defaultProxyHealth)
	}
	// Go connects to the local host if the address is unspecified.
	return address.String()
}
