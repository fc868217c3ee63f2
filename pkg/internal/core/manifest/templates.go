// Package manifest renders a cluster's Kubernetes objects and static pods from the templates of package manifests. It does no I/O.
package manifest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"text/template"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/bootlet/bootlet/manifests"
	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
)

// Fill executes the named template of package manifests with those values.
func Fill(name string, values any) ([]byte, error) {
	text, err := manifests.Read(name)
	if err != nil {
		return nil, err
	}
	// Every escape that Go writes is valid in YAML too, so a quoted value cannot change the document's structure.
	t, err := template.New(name).Funcs(template.FuncMap{"quote": strconv.QuoteToASCII}).Parse(string(text))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := t.Execute(&out, values); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// templateData is the data for the templates of package manifests. Only those templates call most of its methods.
type templateData struct{ config.Cluster }

func (v templateData) Images() images        { return imagesOf(v.Cluster) }
func (v templateData) PodRanges() string     { return strings.Join(v.Network.PodCIDRs, ",") }
func (v templateData) ServiceRanges() string { return strings.Join(v.Network.ServiceCIDRs, ",") }
func (v templateData) KubeletArgs() []string { return escapeVariables(v.Kubelet.ExtraArgs) }

func (v templateData) HasEtcd35() bool  { return strings.HasPrefix(v.EtcdVersion(), "3.5.") }
func (v templateData) IsHardened() bool { return v.Profile == config.CIS }
func (v templateData) CipherSuites() string {
	return strings.Join(kubeletconfig.StrongCipherSuites(), ",")
}

// NodeURL returns the HTTPS URL of a port at the node's advertised address.
func (v templateData) NodeURL(port string) string {
	return "https://" + net.JoinHostPort(v.AdvertiseAddress(), port)
}

// NodesAPIURL returns the URL at which a pod on the host network reaches the API without a Service.
func (v templateData) NodesAPIURL() string {
	return "https://" + cmp.Or(v.Endpoint, nodestate.ProxyAddress)
}

// SharedJSON returns the settings that every node may read, as JSON.
func (v templateData) SharedJSON() (string, error) {
	data, err := json.Marshal(v.Shared())
	return string(data), err
}

// SettingsBase64 returns all of the cluster's settings, encoded for their Secret.
func (v templateData) SettingsBase64() (string, error) {
	data, err := json.Marshal(v.Cluster)
	return base64.StdEncoding.EncodeToString(data), err
}

// APIHosts lists, with commas, the names and addresses that the API server's certificate needs beside the node's own.
func (v templateData) APIHosts() string {
	hosts := slices.Concat(v.APIServiceAddresses(), v.ExtraSANs)
	if host, _, err := net.SplitHostPort(v.Endpoint); err == nil {
		hosts = append(hosts, host)
	}
	if v.VirtualIP != "" {
		hosts = append(hosts, v.VirtualIP)
	}
	return strings.Join(hosts, ",")
}

func (v templateData) AddressFamily() string {
	if strings.Contains(v.AdvertiseAddress(), ":") {
		return "IPv6"
	}
	return "IPv4"
}

func (v templateData) ExternalEtcdServers() string {
	return strings.Join(escapeVariables(v.Etcd.External.Endpoints), ",")
}

// KubeProxyConfig returns kube-proxy's config as YAML: the user's merged over bootlet's.
func (v templateData) KubeProxyConfig() (string, error) {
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

// KubeProxyHash returns a hash of kube-proxy's config and API URL. It is in the pod template, so that a change restarts the pods.
func (v templateData) KubeProxyHash() (string, error) {
	text, err := v.KubeProxyConfig()
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text+v.NodesAPIURL()))), err
}

// KubeletHash returns a hash of the settings that a kubelet pod reads from its node. It is in the pod template, so that a change
// rolls out.
func (v templateData) KubeletHash() (string, error) {
	data, err := json.Marshal(v.NodeSettings().Kubelet)
	return fmt.Sprintf("%.8x", sha256.Sum256(data)), err
}

// escapeVariables escapes each "$", so that the kubelet does not expand $(NAME) in the user's text.
func escapeVariables(texts []string) []string {
	var result []string
	for _, text := range texts {
		result = append(result, cmdline.Escape(text))
	}
	return result
}

// HasOwnAuditLog reports whether the user has named the audit log's path. bootlet's limits would then delete the user's old logs.
func (v templateData) HasOwnAuditLog() bool {
	return slices.ContainsFunc(v.APIServer.ExtraArgs, func(flag string) bool { return strings.HasPrefix(flag, "--audit-log-path=") })
}
