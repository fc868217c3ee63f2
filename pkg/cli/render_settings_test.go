package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// renderFile renders a Cluster file of 1.34.3 that has those further lines.
func renderFile(t *testing.T, lines string) (dir string, err error) {
	t.Helper()
	dir = freshAssetDir(t)
	file := filepath.Join(t.TempDir(), "cluster.yaml")
	if err := os.WriteFile(file, []byte("apiVersion: bootlet.io/v1alpha1\nkind: Cluster\n"+lines+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = tryRender(t, dir, otherNode+"--kubernetes-version 1.34.3 --config "+file)
	return dir, err
}

func TestAUsersListAddsToBootlets(t *testing.T) {
	programs := map[string]string{
		"apiServer": "bootstrap-kube-apiserver", "controllerManager": "bootstrap-kube-controller-manager", "etcd": "etcd",
	}
	for _, c := range []struct{ field, given, want string }{
		{"apiServer", "--enable-admission-plugins=AlwaysPullImages", "--enable-admission-plugins=NodeRestriction,AlwaysPullImages"},
		{"apiServer", "--enable_admission_plugins=AlwaysPullImages --enable-admission-plugins=DenyServiceExternalIPs",
			"--enable-admission-plugins=NodeRestriction,AlwaysPullImages,DenyServiceExternalIPs"},
		{"apiServer", "--enable-admission-plugins=-NodeRestriction", "--disable-admission-plugins=NodeRestriction --enable-admission-plugins="},
		{"apiServer", "--disable-admission-plugins=NodeRestriction", "--disable-admission-plugins=NodeRestriction"},
		{"apiServer", "--enable-admission-plugins=-NodeRestriction,AlwaysPullImages --disable-admission-plugins=NodeRestriction",
			"--disable-admission-plugins=NodeRestriction --enable-admission-plugins=AlwaysPullImages"},
		{"apiServer", "--audit-log-mode=batch", "--audit-log-mode=batch"},
		{"apiServer", "--authorization-mode=RBAC", "--authorization-mode=Node,RBAC"},
		{"apiServer", "--authorization-mode=AlwaysDeny,RBAC,Node", "--authorization-mode=AlwaysDeny,RBAC,Node"},
		{"apiServer", "--authorization-mode=-Node", "--authorization-mode=RBAC"},
		{"apiServer", "--authorization-config=/etc/kubernetes/pki/authz.yaml", "--authorization-config=/etc/kubernetes/pki/authz.yaml"},
		{
			"apiServer", "--feature-gates=WatchList=true --feature-gates=AllBeta=true",
			"--feature-gates=WatchList=true --feature-gates=AllBeta=true",
		},
		{"apiServer", "--service-account-issuer=https://id.example",
			"--service-account-issuer=https://id.example --service-account-issuer=https://kubernetes.default.svc.cluster.local"},
		{"apiServer", "--kubelet-preferred-address-types=Hostname", "--kubelet-preferred-address-types=Hostname,InternalIP,ExternalIP"},
		{"apiServer", "--requestheader-allowed-names=other", "--requestheader-allowed-names=front-proxy-client,other"},
		{"controllerManager", "--controllers=-ttl", "--controllers=*,bootstrap-signer-controller,token-cleaner-controller,-ttl"},
		{"controllerManager", "--controllers=-tokencleaner", "--controllers=*,bootstrap-signer-controller,-tokencleaner"},
		{"controllerManager", "--kube-api-qps=5", "--kube-api-qps=5"},
		{"etcd", "--listen-metrics-urls=http://192.0.2.10:2381", "--listen-metrics-urls=http://127.0.0.1:2381,http://192.0.2.10:2381"},
		{"etcd", "--listen-metrics-urls=http://0.0.0.0:2381", "--listen-metrics-urls=http://0.0.0.0:2381"},
		{"etcd", "--feature-gates=InitialCorruptCheck=true", "--feature-gates=InitialCorruptCheck=true"},
	} {
		dir, err := renderFile(t, c.field+": {extraArgs: ['"+strings.ReplaceAll(c.given, " ", "', '")+"']}")
		if err != nil {
			t.Errorf("%s: %v", c.given, err)
			continue
		}
		var pod corev1.Pod
		manifest, _ := os.ReadFile(filepath.Join(dir, "bootstrap-manifests", programs[c.field]+".yaml"))
		if err := yaml.Unmarshal(manifest, &pod); err != nil {
			t.Fatal(err)
		}
		// These flags share a word with the given one, such as admission-plugins.
		name, _, _ := strings.Cut(strings.ReplaceAll(c.given, "_", "-"), "=")
		subject := strings.NewReplacer("--enable-", "", "--disable-", "", "-config", "").Replace(name)
		got := slices.DeleteFunc(pod.Spec.Containers[0].Command, func(flag string) bool { return !strings.Contains(flag, subject) })
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s gives %q, want %q", c.given, got, c.want)
		}
	}
}

func TestSettingsThatCannotWorkAreRefusedByName(t *testing.T) {
	flag := func(field, flags string) string {
		return field + ": {extraArgs: ['" + strings.ReplaceAll(flags, " ", "', '") + "']}"
	}
	for lines, want := range map[string]string{
		"endpoint: 192.0.2.300":                           `endpoint: "192.0.2.300" is neither an IP address nor a DNS name`,
		"endpoint: 10.96.0.9":                             "endpoint: 10.96.0.9 is in the cluster's own range",
		"endpoint: 0.0.0.0":                               "endpoint: nodes cannot connect",
		"extraSANs: [192.0.2.010]":                        "extraSANs[0]:",
		"releaseURL: https://192.0.2.256/release":         "releaseURL:",
		"imageRepository: example.com:99999/k8s":          "imageRepository: 99999 is not a port",
		"agent: {metricsAddress: '127.0.0.1:10250'}":      "agent.metricsAddress: the kubelet listens",
		"kubeProxy: {config: {clusterCIDR: 10.1.0.0/16}}": "kubeProxy.config.clusterCIDR: it differs",

		"node: {labels: {node-role.kubernetes.io/control-plane: 'true'}}":          "node.labels: the control plane's DaemonSets select",
		"node: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}": "node.taints[0]: Kubernetes takes",

		"kubelet: {config: {maxPods: 0110}}":                           "kubelet.config.maxPods: YAML reads 0110 as the octal number 72",
		"kubelet: {config: {clusterDomain: other.local}}":              "kubelet.config.clusterDomain: it differs",
		"kubelet: {config: {memoryReservationPolicy: None}}":           "kubelet 1.34.3 has no such field, which is new in 1.36",
		"kubelet: {config: {featureGates: {NoSuchGate: true}}}":        "kubelet.config.featureGates.NoSuchGate:",
		flag("kubelet", "--max-pod=9"):                                 "kubelet.extraArgs[0]: kubelet 1.34.3 has no --max-pod",
		flag("kubelet", "--max-pods=0110"):                             "octal",
		flag("kubelet", "--feature-gates=NoSuchGate=true"):             `no feature gate "NoSuchGate"`,
		flag("kubelet", "--node-labels=node-role.kubernetes.io/edge="): "a kubelet may not set",

		flag("apiServer", "--v=2 --audit-log-maxag=3"): "apiServer.extraArgs[1]: " +
			"kube-apiserver of Kubernetes 1.34.3 has no --audit-log-maxag; write --audit-log-maxage",
		flag("apiServer", "--event-ttl=2"):                                  "--event-ttl: give a duration",
		flag("apiServer", "--event-ttl"):                                    "needs a value",
		flag("apiServer", "--event-ttl=1h --event-ttl=2h"):                  "given again",
		flag("apiServer", "--audit-log-maxage=030"):                         "octal",
		flag("apiServer", "--enable-admission-plugins=AlwaysPullImage"):     "write AlwaysPullImages",
		flag("apiServer", "--enable-admission-plugins="):                    "an empty one does nothing",
		flag("apiServer", "--authorization-mode=-Node,-RBAC"):               "leaves the list empty",
		flag("apiServer", "--authorization-mode=Webhook"):                   "needs --authorization-webhook-config-file",
		flag("apiServer", "--feature-gates=WatchLis=true"):                  "write WatchList",
		flag("apiServer", "--service-cluster-ip-range=10.7.0.0/16"):         "network.serviceCIDRs",
		flag("apiServer", "--etcd-servers=https://etcd.example:2379"):       "etcd.external",
		flag("apiServer", "--audit-policy-file=/etc/audit.yaml"):            "the pod cannot see /etc/audit.yaml",
		flag("apiServer", "--audit-log-path=/var/log/audit.log"):            "would be lost with the container",
		flag("apiServer", "--oidc-issuer-url=https://id.example"):           "needs --oidc-client-id",
		flag("controllerManager", "--cluster-cidr=10.7.0.0/16"):             "network.podCIDRs",
		flag("controllerManager", "--controllers=-daemonset"):               "bootlet needs daemonset",
		flag("controllerManager", "--leader-elect=false"):                   "two copies run",
		flag("controllerManager", "--node-cidr-mask-size-ipv6=80"):          "no range of that family",
		flag("scheduler", "--leader-elect-lease-duration=5s"):               "must exceed the renew deadline",
		flag("scheduler", "--bind-address=192.0.2.10"):                      "checks its health at 127.0.0.1",
		flag("etcd", "--quota_backend_bytes=1"):                             "has no --quota_backend_bytes",
		flag("controllerManager", "--controllers=-*,deployment"):            "bootlet needs daemonset-controller",
		flag("apiServer", "--runtime-config=api/all=false"):                 "bootlet needs the API v1",
		flag("apiServer", "--service-account-signing-endpoint=@signer"):     "cannot stand beside",
		"kubelet: {config: {serverTLSBootstrap: false}}":                    "logs and exec would fail",
		"kubelet: {config: {clusterDNS: [10.0.0.300]}}":                     "is no IP address",
		"kubelet: {config: {evictionHard: {memory.availble: 200Mi}}}":       "no such signal",
		flag("etcd", "--force-new-cluster"):                                 "--quorum-lost",
		flag("etcd", "--heartbeat-interval=500"):                            "5 heartbeat intervals",
		"scheduler: {extraVolumes: [{name: a, hostPath: /usr/local/bin/}]}": "hides kube-scheduler itself",
	} {
		dir, err := renderFile(t, lines)
		_, statErr := os.Stat(dir)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cluster.yaml:3") || statErr == nil {
			t.Errorf("%s\ngot %v\nwant %q, its line, and no asset directory", lines, err, want)
		}
	}
}

func TestAFlagThatOnlyTheNewVersionLacksIsRefused(t *testing.T) {
	const flag = otherNode + "--controller-manager-arg=--concurrent-service-syncs=5 --kubernetes-version "
	dir := freshAssetDir(t)
	if _, err := tryRender(t, dir, flag+"1.36.2"); err != nil {
		t.Fatal(err)
	}
	if _, err := tryRender(t, dir, flag+"1.37.2"); err == nil || !strings.Contains(err.Error(), "concurrent-service-syncs") {
		t.Errorf("got %v", err)
	}
}

func TestAnErrorShowsNoFlagsValue(t *testing.T) {
	for _, flag := range []string{"--tokn=hunter2", "--event-ttl=hunter2", "--etcd-servers=https://user:hunter2@etcd.example"} {
		if _, err := renderFile(t, "apiServer: {extraArgs: ['"+flag+"']}"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestManyMistakesGiveAShortError(t *testing.T) {
	for _, field := range []string{"extraSANs: [%]", "apiServer: {extraArgs: [%]}", "kubelet: {extraArgs: [%]}"} {
		for _, item := range []string{"_", "1", "--x"} {
			_, err := renderFile(t, strings.Replace(field, "%", strings.Repeat(item+",", 2000), 1))
			if err == nil || len(err.Error()) > 8<<10 || !strings.Contains(err.Error(), "more problems") {
				t.Errorf("%s of %s: got %.300v", field, item, err)
			}
		}
	}
}

func TestAliasesMakeNoManifestThatCannotBeRead(t *testing.T) {
	dir, err := renderFile(t, "kubelet: {extraArgs: [&a --provider-id="+strings.Repeat("x", 10_000)+strings.Repeat(", *a", 500)+"]}")
	if _, statErr := os.Stat(dir); err == nil || !strings.Contains(err.Error(), "an alias counts each time") || statErr == nil {
		t.Errorf("got %.300v, and the directory: %v", err, statErr)
	}
}
