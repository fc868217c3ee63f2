package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// values are what the templates of package manifests may use.
type values struct{ config.Cluster }

func (v values) Images() images        { return imagesOf(v.Cluster) }
func (v values) PodRanges() string     { return strings.Join(v.Network.PodCIDRs, ",") }
func (v values) ServiceRanges() string { return strings.Join(v.Network.ServiceCIDRs, ",") }
func (v values) KubeletArgs() []string { return escaped(v.Kubelet.ExtraArgs) }

func (v values) NodeURL(port string) string {
	return "https://" + net.JoinHostPort(v.AdvertiseAddress(), port)
}

// NodesAPIURL is where a pod on the host network reaches the API with no Service.
func (v values) NodesAPIURL() string { return "https://" + cmp.Or(v.Endpoint, nodestate.ProxyAddress) }

func (v values) SharedJSON() (string, error) {
	data, err := json.Marshal(v.Shared())
	return string(data), err
}

func (v values) SettingsBase64() (string, error) {
	data, err := json.Marshal(v.Cluster)
	return base64.StdEncoding.EncodeToString(data), err
}

// APIHosts are the names and addresses under which clients trust the API, beside the node's own.
func (v values) APIHosts() string {
	hosts := slices.Concat(v.APIServiceAddresses(), v.ExtraSANs)
	if host, _, err := net.SplitHostPort(v.Endpoint); err == nil {
		hosts = append(hosts, host)
	}
	return strings.Join(hosts, ",")
}

func (v values) AddressFamily() string {
	if strings.Contains(v.AdvertiseAddress(), ":") {
		return "IPv6"
	}
	return "IPv4"
}

func (v values) ExternalEtcdServers() string {
	return strings.Join(escaped(v.Etcd.External.Endpoints), ",")
}

// KubeProxyConfig is the user's config merged over bootlet's.
func (v values) KubeProxyConfig() (string, error) {
	base, err := Fill("kube-proxy-config.yaml", v)
	if err != nil {
		return "", err
	}
	merged, err := yaml.YAMLToJSON(base)
	if err != nil {
		return "", err
	}
	if user := v.KubeProxy.Config; len(user) > 0 && string(user) != "null" {
		if merged, err = jsonpatch.MergePatch(merged, user); err != nil {
			return "", fmt.Errorf("kubeProxy.config: %w", err)
		}
	}
	text, err := yaml.JSONToYAML(merged)
	return string(text), err
}

// KubeProxyHash changes with kube-proxy's ConfigMap.
func (v values) KubeProxyHash() (string, error) {
	text, err := v.KubeProxyConfig()
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text+v.NodesAPIURL()))), err
}

// escaped keeps a kubelet from expanding $(NAME) in users' text.
func escaped(texts []string) []string {
	var result []string
	for _, text := range texts {
		result = append(result, cmdline.Escape(text))
	}
	return result
}
