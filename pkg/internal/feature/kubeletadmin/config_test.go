package kubeletadmin

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func TestApplyAndDeleteFollowTheNodesThatReadTheConfigMap(t *testing.T) {
	c := newCluster(t, "a", "b")
	c.fail("a", "another change's failure")
	const layer, text = "kubelet-node-b", "# ours\nmaxPods: 50\n"
	apply := func(text string) func() error {
		return func() error { return c.ApplyConfig(t.Context(), layer, configFile(text), longWait()) }
	}
	reject := func() {
		c.reportProgress("b", rollout.Progress{Unapplied: []string{layer + "@1"}, Failure: "invalid configuration"})
	}
	expectText(t, c.play(apply("maxPods: 1"), reject), "failed on b\ninvalid configuration", "'bootlet kubelet config delete --node b'")
	expectNoError(t, c.play(apply(text), func() {}, func() { c.pass("b") }))
	if got := findByName(c.now().objects.ConfigMaps, layer).Data[rollout.ConfigKey]; got != text {
		t.Errorf("got %q", got)
	}
	expectText(t, c.play(apply("maxPods: 1"), reject), `printf %s '{"maxPods":50}' | bootlet kubelet config apply -f - --node b`)

	remove := func() error { return c.DeleteConfig(t.Context(), layer, longWait()) }
	expectNoError(t, c.play(remove, func() {}, func() { c.pass("b") }))
	expectNoError(t, remove())
	expectText(t, &c.out, "is deleted", "there is no ConfigMap")
}

func TestConfigForAnUnknownNodeIsRefused(t *testing.T) {
	c := newCluster(t, "a")
	if writes := c.writes(func() {
		expectText(t, c.ApplyConfig(t.Context(), "kubelet-node-b", configFile("maxPods: 5"), longWait()), "there is no node b")
	}); writes > 0 {
		t.Errorf("%d writes", writes)
	}
}

func TestDiff(t *testing.T) {
	const static = "cpuManagerPolicy: static"
	for name, test := range map[string]struct{ layer, text, drain, cordon, want string }{
		"an override hides it": {"kubelet-cluster", "maxPods: 50", "auto", "", "1 node\na: in place, with no drain\n  maxPods: 110 -> 50\n"},
		"the base has it":      {"kubelet-cluster", "maxPods: 110", "auto", "", "0 nodes\n"},
		"it replaces the old": {
			"kubelet-pool-edge", static, "auto", "", "1 node\nb: needs a drain\n  cpuManagerPolicy: (unset) -> static\n  maxPods: 70 -> 110\n",
		},
		"never drained":       {"kubelet-node-a", static, "never", "", "a: needs a drain, but gets none: the drain setting is never\n"},
		"nowhere to drain to": {"kubelet-node-a", static, "auto", "b", "a: needs a drain, but gets none: no other node takes pods\n"},
		"always drained":      {"kubelet-node-a", "maxPods: 9", "always", "", "a: drained, since the drain setting is always\n"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, "a", "b")
			c.joinPool("b", "edge")
			for _, node := range []string{"a", "b"} {
				c.annotate(node, names.BaseConfigAnnotation, map[string]int{"maxPods": 110})
				c.editNode(node, func(n *corev1.Node) { n.Spec.Unschedulable = node == test.cordon })
			}
			expectNoError(t, c.ApplyConfig(t.Context(), "kubelet-pool-edge", configFile("maxPods: 70"), Wait{Skip: true}))
			expectNoError(t, c.setSettings(t.Context(), map[string]string{rollout.DrainKey: test.drain}))
			var text strings.Builder
			if writes := c.writes(func() {
				expectNoError(t, testutil.Must(c.DiffConfig(t.Context(), test.layer, configFile(test.text))).WriteText(&text))
			}); writes > 0 {
				t.Errorf("%d writes", writes)
			}
			expectText(t, &text, test.want)
		})
	}
}

func TestEachValueHasItsSource(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/nodes/a/proxy/configz" {
			http.Error(w, "no route", http.StatusBadGateway)
			return
		}
		_, _ = fmt.Fprint(w, `{"kubeletconfig": {"maxPods": 70, "podPidsLimit": 100, "syncFrequency": "1m0s", "port": 10250,
			"clusterDNS": ["10.0.0.10"],
			"fileCheckFrequency": "20s", "kubeReserved": {"memory": "1Gi"}, "logging": {"flushFrequency": 5000000000},
			"reservedMemory": [{"numaNode": 0, "limits": {"memory": "1Gi"}}], "staticPodURLHeader": {"Authorization": ["hunter2"]}}}`)
	}))
	defer api.Close()
	admin := Admin{Client: testutil.Must(kubernetes.NewForConfig(&rest.Config{Host: api.URL}))}
	_, err := admin.readConfigz(t.Context(), "b")
	expectText(t, err, "the kubelet of b does not show its config")

	base := flattenConfig([]byte(`{"kind": "KubeletConfiguration", "maxPods": 70, "clusterDNS": ["10.0.0.10"], "fileCheckFrequency": "0s"}`))
	shown := ConfigInUse{Values: valuesWithSources(testutil.Must(admin.readConfigz(t.Context(), "a")), base, []rollout.Layer{
		{Name: "cluster", Config: configFile("{maxPods: 50, podPidsLimit: 100, syncFrequency: 60s, " +
			"logging: {flushFrequency: 5s}, protectKernelDefaults: false}").config},
		{Name: "pool", Config: configFile("{maxPods: 70, kubeReserved: {memory: 1024Mi, cpu: 100m}, " +
			"reservedMemory: [{limits: {memory: 1024Mi}}]}").config},
		{Name: "node", Config: configFile("podPidsLimit: 200").config},
	})}
	var text strings.Builder
	expectNoError(t, shown.WriteText(&text))
	want := `FIELD VALUE SOURCE
		clusterDNS ["10.0.0.10"] base
		fileCheckFrequency 20s default
		kubeReserved.cpu (unset) default (pool sets 100m, which is not yet in use)
		kubeReserved.memory 1Gi pool
		logging.flushFrequency 5000000000 cluster
		maxPods 70 pool
		podPidsLimit 100 cluster (node sets 200, which is not yet in use)
		port 10250 default
		protectKernelDefaults (unset) cluster
		reservedMemory [{"limits":{"memory":"1Gi"},"numaNode":0}] pool
		staticPodURLHeader.Authorization (hidden) default
		syncFrequency 1m0s cluster`
	if ui.SafeLine(text.String()) != ui.SafeLine(want) {
		t.Errorf("got\n%s", &text)
	}
}

func TestAKubeletThatRunsTheMergeHasNothingPending(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var layers []rollout.Layer
		topmost := map[string]string{}
		for _, name := range []string{sourceBase, "cluster", "pool", "node"} {
			reserved := map[string]string{}
			for range random.IntN(3) {
				key := []string{"cpu", "memory", "pid"}[random.IntN(3)]
				reserved[key], topmost["kubeReserved."+key] = fmt.Sprint(random.IntN(3)), name
			}
			layers = append(layers, rollout.Layer{Name: name, Config: testutil.Must(json.Marshal(map[string]any{"kubeReserved": reserved}))})
		}
		values := valuesWithSources(flattenConfig(testutil.Must(effectiveConfig(layers[0].Config, layers[1:]))),
			flattenConfig(layers[0].Config), layers[1:])
		for _, v := range values {
			if v.Pending != nil || v.Source != topmost[v.Field] || len(values) != len(topmost) {
				t.Fatalf("%s gives %+v", layers, values)
			}
		}
	}
}
