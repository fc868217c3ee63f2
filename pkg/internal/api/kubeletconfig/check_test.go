package kubeletconfig

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"
)

// expect checks that err has one line for each of starts, which begins with it.
func expect(t *testing.T, input string, err error, starts []string) {
	t.Helper()
	var lines []string
	if err != nil {
		lines = strings.Split(err.Error(), "\n")
	}
	if !slices.EqualFunc(lines, starts, strings.HasPrefix) {
		t.Errorf("%s gives %q, want %q", input, lines, starts)
	}
}

func TestCheckArgs(t *testing.T) {
	for args, want := range map[string][]string{
		"--v=2 --max-pods 50 --config-dir-like=x":   nil,
		"--anonymous-auth=false --read-only-port 0": nil,
		"--root-dir=/x --lock-file /y":              {"--root-dir: bootlet sets this", "--lock-file: bootlet sets this"},
		"--hostname_override=x":                     {"--hostname-override:"},
		"--node-ip=":                                {"--node-ip:"},
		"--exit-on-lock-contention":                 {"--exit-on-lock-contention:"},
		"--anonymous-auth":                          {"--anonymous-auth: this would open"},
		"--anonymous-auth false":                    {"--anonymous-auth:"},
		"--authorization-mode=AlwaysAllow": {
			"--authorization-mode: this would open the kubelet to others; remove it, or set it to Webhook",
		},
		"--manifest-url=http://example.com": {"--manifest-url:"},
		"-- --v=2":                          {"--: the kubelet would ignore"},
	} {
		expect(t, args, CheckArgs(strings.Fields(args)), want)
	}
}

func TestCheckConfig(t *testing.T) {
	for config, want := range map[string][]string{
		``:     nil,
		`null`: nil,
		`{"kind":"KubeletConfiguration","healthzPort":10248,"authentication":{"anonymous":{"enabled":false}}}`:                 nil,
		`{"evictionHard":{"memory.available":"5%"},"logging":{"flushFrequency":"5s","verbosity":2},"featureGates":{"X":true}}`: nil,

		`{"maxPod":5,"staticPodURL":"http://example.com"}`: {
			"maxPod: unknown field; write maxPods", "staticPodURL: this would open",
		},
		`{"StaticPodURL":"http://example.com"}`:             {"StaticPodURL: unknown field"},
		`{"authentication":{"anonymous":{"enabled":true}}}`: {"authentication.anonymous.enabled: this would open"},
		`{"authorization":{"mode":"AlwaysAllow"}}`:          {"authorization.mode:"},
		`{"authorization":"AlwaysAllow"}`:                   {"authorization: expected a mapping"},
		`{"staticPodPath":"","healthzPort":0}`:              {"staticPodPath: bootlet sets", "healthzPort: bootlet sets"},
		`{"cgroupDriver":"systemd"}`:                        {"cgroupDriver: bootlet sets this to the container runtime's"},
		`{"kind":"KubeProxyConfiguration"}`:                 {"kind:"},
		`{"maxPods":"5"}`:                                   {"maxPods: expected a whole number"},
		`[]`:                                                {"expected a mapping"},
	} {
		expect(t, config, CheckConfig(json.RawMessage(config)), want)
	}
}

func build(t *testing.T, in Inputs) kubeletv1beta1.KubeletConfiguration {
	t.Helper()
	data, err := Build(in)
	var config kubeletv1beta1.KubeletConfiguration
	if err == nil {
		err = yaml.UnmarshalStrict(data, &config)
	}
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestBuildPutsTheUserOverTheHostOverTheBase(t *testing.T) {
	got := build(t, Inputs{
		User:       json.RawMessage(`{"maxPods":50,"resolvConf":"/mine","authentication":{"webhook":{"cacheTTL":"1m"}}}`),
		ClusterDNS: []string{"10.96.0.10"}, RuntimeSocket: "/run/cri.sock", CgroupDriver: "cgroupfs", ResolvConf: "/found",
	})
	if got.MaxPods != 50 || *got.ResolverConfig != "/mine" {
		t.Errorf("the user's settings are lost: %+v", got)
	}
	if got.ContainerRuntimeEndpoint != "unix:///run/cri.sock" || got.CgroupDriver != "cgroupfs" || got.ClusterDNS[0] != "10.96.0.10" {
		t.Errorf("the host's facts are lost: %+v", got)
	}
	if *got.Authentication.Anonymous.Enabled || !*got.Authentication.Webhook.Enabled || !got.RotateCertificates || *got.FailSwapOn {
		t.Errorf("the base is lost: %+v", got)
	}
}

func TestBuildLetsNoNullDeleteASetting(t *testing.T) {
	got := build(t, Inputs{User: json.RawMessage(`{"authorization":null,"staticPodPath":null}`)})
	if got.Authorization.Mode != "Webhook" || got.StaticPodPath == "" {
		t.Errorf("got %+v", got)
	}
}

func TestBuildAllowsCgroupV1OnlyWhereTheHostHasIt(t *testing.T) {
	if got := build(t, Inputs{CgroupV1: true}).FailCgroupV1; got == nil || *got {
		t.Error("failCgroupV1 is not false on cgroup v1")
	}
	if build(t, Inputs{}).FailCgroupV1 != nil {
		t.Error("failCgroupV1 is set on cgroup v2")
	}
}

func TestBuildRefusesReservedFields(t *testing.T) {
	_, err := Build(Inputs{User: json.RawMessage(`{"readOnlyPort":10255}`)})
	expect(t, "readOnlyPort", err, []string{"readOnlyPort: this would open"})
}

func TestBuildKeepsTheDefaultsBesideAUsersValues(t *testing.T) {
	got := build(t, Inputs{User: json.RawMessage(`{"evictionHard":{"memory.available":"1Gi"},"enforceNodeAllocatable":["kube-reserved"]}`)})
	if len(got.EvictionHard) != 5 || got.EvictionHard["memory.available"] != "1Gi" || got.EvictionHard["nodefs.available"] != "10%" {
		t.Errorf("evictionHard is %v", got.EvictionHard)
	}
	if !slices.Equal(got.EnforceNodeAllocatable, []string{"pods", "kube-reserved"}) {
		t.Errorf("enforceNodeAllocatable is %v", got.EnforceNodeAllocatable)
	}
}
