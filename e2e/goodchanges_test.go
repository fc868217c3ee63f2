//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

func everydayChanges() []change {
	return []change{
		configChange("maxPods: 80"),
		configChange("podPidsLimit: 100"),
		configChange("containerLogMaxSize: 20Mi"),
		configChange("seccompDefault: true"),
		configChange("systemReserved: {cpu: 100m, memory: 200Mi}"),
		kubeletFlag("--v=2"),
		addedFlag(apiServer, "--profiling=false"),
		addedFlag(apiServer, "--tls-min-version=VersionTLS13"),
		addedFlag(apiServer, "--service-account-issuer=https://second-issuer.test"),
		addedFlag(apiServer, "--enable-admission-plugins=DenyServiceExternalIPs"),
		addedFlag(controllerManager, "--terminated-pod-gc-threshold=100"),
		addedFlag(controllerManager, "--controllers=-ttl"),
		schedulerProfile("bin packing", "{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}"),
		addonConfig(kubeProxy, "metrics for other hosts", `s/kind: KubeProxyConfiguration/&\\nmetricsBindAddress: 0.0.0.0:10249/`),
		addonPod(kubeProxy, "a request", `{"containers":[{"name":"kube-proxy","resources":{"requests":{"cpu":"10m"}}}]}`),
		addonConfig(coreDNS, "a longer cache", "s/cache 30/cache 60/"),
		addonConfig(coreDNS, "a stub domain", `s/[.]:53 {/corp.test:53 {\\n forward . 127.0.0.1:9\\n}\\n&/`),
		addonPod(coreDNS, "more memory", `{"containers":[{"name":"coredns","resources":{"limits":{"memory":"512Mi"}}}]}`),
	}
}

func intendedChanges() []change {
	return []change{
		{kubeletConfig, "no resolvers from the host, as intended", `kubectl apply -f - <<<'{"apiVersion":"v1","kind":"ConfigMap","metadata":{` +
			`"name":"kubelet-cluster","namespace":"kube-system","annotations":{"bootlet.io/expected-failures":"pod-resolver"}},` +
			`"data":{"config.yaml":"resolvConf: /dev/null"}}'`},
		intended(apiServer, "--disable-admission-plugins=PodSecurity", "pod-security"),
		intended(controllerManager, "--controllers=-statefulset", "controllers,stateful-sets"),
	}
}

func TestGoodChanges(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	f := framework.FleetOf(cp, cp.AddNode(t))
	f.StartSteadyWorkload(t)
	for _, good := range append(everydayChanges(), intendedChanges()...) {
		f.Step(t, good.title(), func(t *testing.T) {
			f.ForbidFailedRequests(t)
			expectAccepted(t, f, good)
		})
	}
	f.ExpectNewPodsWork(t)
}

// expectAccepted makes a change, and waits until it is in use and has passed all its checks.
func expectAccepted(t *testing.T, f framework.Fleet, good change) {
	t.Helper()
	before := f.Sh(t, good.inUse())
	const records = "kubectl -n kube-system get configmap bootlet-addons -o jsonpath={.data}"
	f.Sh(t, records+" >/root/records; "+good.script)
	changed := func() error {
		if now, err := f.Try(t, good.inUse()); err != nil || now == before {
			return cmp.Or(err, fmt.Errorf("this is still in use: %s", now))
		}
		return nil
	}
	framework.Eventually(t, "the change", changed)
	switch good.component {
	case controllerManager, scheduler:
		f.WaitFor(t, "its tasks", `grep -q '"current":{[^}]*"worked":true' /var/lib/bootlet/checkpoints/`+good.component+".json")
	case kubeProxy, coreDNS:
		f.WaitFor(t, "the add-on's verdict", "! "+records+" | cmp -s - /root/records")
		f.Sh(t, "! "+records+" | grep undone")
	}
	f.WaitForRollout(t)
	framework.Must(t, changed())
}

// expectChangesPass makes a good change of the kubelet, the API server and the controller manager. level makes each one new.
func expectChangesPass(t *testing.T, f framework.Fleet, level int) {
	t.Helper()
	for _, good := range []change{
		configChange(fmt.Sprint("eventBurst: ", 100+level)),
		addedFlag(apiServer, fmt.Sprint("--max-requests-inflight=", 400+level)),
		addedFlag(controllerManager, fmt.Sprint("--terminated-pod-gc-threshold=", 100+level)),
	} {
		expectAccepted(t, f, good)
	}
}

// TestNoFalseAlarms makes good changes on clusters on which some checks cannot pass.
func TestNoFalseAlarms(t *testing.T) {
	cp := framework.NewQuickCluster(t)
	f := framework.FleetOf(cp, cp.AddNode(t))
	worker := f.Workers[0]

	f.Step(t, "an admission policy refuses every pod and workload outside kube-system", func(t *testing.T) {
		f.Apply(t, framework.Fixture(t, "strict-policy.yaml"))
		f.WaitFor(t, "the policy", "! kubectl run refused --dry-run=server --image "+lab.BusyboxImage)
		expectChangesPass(t, f, 1)
		f.Sh(t, "kubectl delete validatingadmissionpolicybinding strict")
	})

	// No network of the lab enforces a NetworkPolicy. These rules do to pods what one that denies everything would do.
	f.Step(t, "all traffic from the worker's pods is denied", func(t *testing.T) {
		const rule = "iptables -t raw -%s PREROUTING -i bootlet0 -p %s -j DROP"
		worker.Sh(t, fmt.Sprintf(rule+"; "+rule, "I", "tcp", "I", "udp"))
		expectAccepted(t, f, configChange("eventBurst: 102"))
		worker.Sh(t, fmt.Sprintf(rule+"; "+rule, "D", "tcp", "D", "udp"))
	})

	f.Step(t, "a node is full", func(t *testing.T) {
		f.WaitFor(t, "the policy to go", framework.RunWebPod("a", worker))
		f.Sh(t, framework.RunWebPod("b", worker)+"; kubectl wait --for condition=Ready pod/a pod/b --timeout 4m")
		f.Sh(t, "echo 'maxPods: 4' | "+framework.KubeletCommand("config apply -f - --node "+worker.Name))
		worker.ForbidRestarts(t)
		expectAccepted(t, f, configChange("eventBurst: 103"))
		f.Sh(t, framework.KubeletCommand("config delete --node "+worker.Name))
	})

	f.Step(t, "another node is down", func(t *testing.T) {
		worker.CutPower(t)
		f.Sh(t, "echo 'eventBurst: 104' | "+framework.KubeletCommand("config apply -f -"))
		f.Sh(t, liveConfig+` | grep '"eventBurst":104'`)
		revision := change{component: apiServer}.inUse()
		before := f.Sh(t, revision)
		f.Sh(t, framework.AddFlag(apiServer, "--v=1")+"; kubectl -n kube-system rollout status ds/kube-apiserver --timeout 4m")
		f.Sh(t, fmt.Sprintf(`[ "$(%s)" != %s ]`, revision, before))
		f.Sh(t, addonConfig(coreDNS, "", "s/cache 30/cache 60/").script)
		f.WaitFor(t, "the Corefile to be proven", "kubectl -n kube-system get configmap bootlet-addons -o jsonpath='{.data.coredns}' | "+
			"grep 'cache 60' | grep -v '\"undone\"'")
		worker.Boot(t)
		f.WaitForRollout(t)
	})

	f.Step(t, "the cluster has no CoreDNS", func(t *testing.T) {
		f.Sh(t, "kubectl -n kube-system delete deployment/coredns configmap/coredns service/kube-dns")
		expectChangesPass(t, f, 5)
	})
}

// TestAnotherPodNetwork uses a CNI config of the user's.
func TestAnotherPodNetwork(t *testing.T) {
	n := framework.NewWatchedNode(t)
	n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	n.Sh(t, "bootlet up --config /root/cluster.yaml --disable pod-network")
	n.Write(t, "/etc/cni/net.d/10-own.conflist", framework.Fixture(t, "own-network.conflist"), 0o644)
	n.WaitHealthy(t)
	n.StartWeb(t)
	f := framework.FleetOf(n)
	expectChangesPass(t, f, 1)
	f.ExpectRolloutStalls(t, configChange("clusterDNS: [10.96.0.99]").script, "pod-dns fails")
}
