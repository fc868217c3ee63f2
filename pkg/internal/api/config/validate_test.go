package config

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestMistakesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"network: {podCIDRs: [10.96.0.0/16]}":                    "network.podCIDRs: 10.96.0.0/16 overlaps the Service range 10.96.0.0/12",
		"network: {serviceCIDRs: [10.244.8.0/24]}":               "network.podCIDRs: 10.244.0.0/16 overlaps the Service range 10.244.8.0/24",
		"network: {podCIDRs: [10.0.0.0/25]}":                     "network.podCIDRs: 10.0.0.0/25 is smaller than one node's share, a /24",
		"network: {podCIDRs: [10.0.0.1/16]}":                     "network.podCIDRs[0]: 10.0.0.1/16 does not begin its range; write 10.0.0.0/16",
		"network: {podCIDRs: [192.0.0.0/16]}":                    "network.podCIDRs: 192.0.0.0/16 contains the node's address",
		"network: {podCIDRs: [10.0.0.0/16, 10.1.0.0/16]}":        "network.podCIDRs: has two of one family",
		"network: {podCIDRs: ['fd00::/56']}":                     "node.addresses: found no IPv6 address",
		"network: {serviceCIDRs: [10.0.0.0/11]}":                 "network.serviceCIDRs: 10.0.0.0/11 is too large",
		"network: {serviceCIDRs: [10.0.0.0/29]}":                 "network.serviceCIDRs: 10.0.0.0/29 is too small",
		"network: {dnsDomain: Cluster.local}":                    "network.dnsDomain:",
		"node: {addresses: [127.0.0.1]}":                         "node.addresses[0]: pods cannot reach",
		"node: {addresses: [192.0.2.010]}":                       "node.addresses[0]:",
		"node: {name: my_host}":                                  "node.name:",
		"node: {runtimeSocket: containerd.sock}":                 "node.runtimeSocket:",
		"node: {labels: {a: 'b,c=d'}}":                           "node.labels:",
		"node: {taints: [{key: a, effect: noschedule}]}":         "node.taints[0]:",
		"name: My Cluster":                                       "name:",
		"endpoint: https://api:6443":                             "endpoint: not a host and port",
		"endpoint: api:70000":                                    "endpoint:",
		"extraSANs: ['api:6443']":                                "extraSANs[0]:",
		"kubernetesVersion: 1.20.0":                              "kubernetesVersion: version 1.20.0 is not supported",
		"imageRepository: https://example.com":                   "imageRepository:",
		"releaseURL: example.com/release":                        "releaseURL:",
		"apiServer: {extraArgs: [--v 2]}":                        "apiServer.extraArgs[0]: not a flag",
		`apiServer: {extraArgs: ["--v=2\n--x"]}`:                 "apiServer.extraArgs[0]: not a flag",
		"scheduler: {extraArgs: [--secure_port=1]}":              "scheduler.extraArgs[0]: bootlet relies on its own --secure-port",
		"scheduler: {extraVolumes: [{name: a, hostPath: /../}]}": "scheduler.extraVolumes[0].hostPath:",
		"etcd: {external: {endpoints: ['https://etcd']}}":        "etcd.external: etcd is reached over mutual TLS",
		"kubelet: {extraArgs: [--root-dir=/x]}":                  "kubelet.extraArgs: --root-dir:",
		"kubelet: {config: text}":                                "kubelet.config: expected a mapping",
		"kubelet: {seat: {trialDeadline: 5s}}":                   "kubelet.seat.trialDeadline: 5s is too short",
		"kubeProxy: {config: {mode: userspace}}":                 "kubeProxy.config: mode:",
		"kubeProxy: {config: {modes: ipvs}}":                     "kubeProxy.config.modes: unknown field; write mode",
		"certificates: {caLifetime: 1h, leafLifetime: 2h}":       "certificates.caLifetime: 1h0m0s is too short",
		"agent: {metricsAddress: '10270'}":                       "agent.metricsAddress:",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Sources{Host: testHost(), File: save(t, header+text)}.Resolve()
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, want only %q", err, want)
			}
		})
	}
}

func TestANodesShareFollowsTheControllerManagersFlag(t *testing.T) {
	text := header + "network: {podCIDRs: [10.0.0.0/25]}\ncontrollerManager: {extraArgs: [--node-cidr-mask-size=%]}"
	mustResolve(t, Sources{Host: testHost(), File: save(t, strings.Replace(text, "%", "26", 1))})
	expectProblems(t, Sources{Host: testHost(), File: save(t, strings.Replace(text, "%", "23", 1))},
		"c.yaml:3: network.podCIDRs: 10.0.0.0/25 is smaller than one node's share, a /23")
}

func TestErrorsRepeatNoSecret(t *testing.T) {
	_, err := Sources{Host: testHost(), File: save(t, header+`releaseURL: ftp://me:hunter2@example.com
apiServer: {extraArgs: [token=hunter2]}
scheduler: {extraArgs: --token=hunter2}`)}.Resolve()
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAnUndetectedNameAndAddressAreAskedFor(t *testing.T) {
	expectProblems(t, Sources{},
		"node.addresses: found no IPv4 address on this host; set one, or pass --node-address", "node.name: this host has no name")
}

func TestAddresses(t *testing.T) {
	v6 := Host{Name: "a", IPv6: netip.MustParseAddr("2001:db8::10")}
	both := Host{Name: "a", IPv4: testHost().IPv4, IPv6: v6.IPv6}
	for name, c := range map[string]struct {
		host           Host
		text, url, dns string
		api            []string
	}{
		"IPv4 where both are": {both, "", "https://192.0.2.10:6443", "10.96.0.10", []string{"10.96.0.1"}},
		"an IPv6 host":        {v6, "", "https://[2001:db8::10]:6443", "fd00:10:96::a", []string{"fd00:10:96::1"}},
		"a long IPv6 address": {
			testHost(), "node: {addresses: ['2001:DB8:0::0020']}", "https://[2001:db8::20]:6443", "fd00:10:96::a", []string{"fd00:10:96::1"},
		},
		"IPv6 first": {
			both, "network: {podCIDRs: ['fd01::/56', 10.0.0.0/16]}",
			"https://[2001:db8::10]:6443", "fd00:10:96::a", []string{"fd00:10:96::1", "10.96.0.1"},
		},
		"bare IPv6 endpoint": {v6, "endpoint: 2001:db8::1", "https://[2001:db8::1]:6443", "fd00:10:96::a", []string{"fd00:10:96::1"}},
		"bracketed endpoint": {v6, "endpoint: '[2001:db8::1]:443'", "https://[2001:db8::1]:443", "fd00:10:96::a", []string{"fd00:10:96::1"}},
		"named endpoint":     {both, "endpoint: api.example.com", "https://api.example.com:6443", "10.96.0.10", []string{"10.96.0.1"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustResolve(t, Sources{Host: c.host, File: save(t, header+c.text)})
			if got.APIServerURL() != c.url || got.DNSAddress() != c.dns || !slices.Equal(got.APIServiceAddresses(), c.api) {
				t.Errorf("got %s, %s, %v", got.APIServerURL(), got.DNSAddress(), got.APIServiceAddresses())
			}
		})
	}
}

func TestADefaultedClusterIsTheSameOnAnyHost(t *testing.T) {
	path := save(t, header+"kubernetesVersion: v1.33.4\nendpoint: api\nreleaseURL: https://a/b/")
	first := mustResolve(t, Sources{Host: testHost(), File: path})
	if first.Node.Name != "node-1" || first.KubernetesVersion != "1.33.4" || first.ReleaseURL != "https://a/b" {
		t.Errorf("values are not in their one spelling: %+v", first)
	}
	saved, err := json.Marshal(first)
	if err != nil {
		t.Fatal(err)
	}
	other := Host{Name: "other", IPv6: netip.MustParseAddr("2001:db8::10")}
	if second := mustResolve(t, Sources{Host: other, File: save(t, string(saved))}); !reflect.DeepEqual(first, second) {
		t.Errorf("got %+v, want %+v", second, first)
	}
}
