package rollout

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// withClusterConfig has a node for each version, named after it.
func withClusterConfig(text string, versions ...string) Objects {
	objects := Objects{ConfigMaps: []*corev1.ConfigMap{
		{ObjectMeta: metav1.ObjectMeta{Name: names.ClusterConfigMap}, Data: map[string]string{ConfigKey: text}},
	}}
	for _, version := range versions {
		objects.Nodes = append(objects.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: version}})
		objects.Pods = append(objects.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "DaemonSet", Name: names.Kubelet, Controller: new(true)}}},
			Spec: corev1.PodSpec{NodeName: version, Containers: []corev1.Container{
				{Name: names.Kubelet, Image: "registry.test/pause:3.10", Env: []corev1.EnvVar{{Name: nodestate.VersionEnv, Value: version}}},
			}},
		})
	}
	return objects
}

// uncheckedPermit is what a controller gives that takes config as it is.
func uncheckedPermit(config string) Permit {
	permit := Permit{Config: json.RawMessage(config), Parts: []string{
		partID(templatePart, []byte(names.Kubelet)), partID(names.ClusterConfigMap, []byte(config)),
	}}
	permit.Change = digest([]byte("[" + strings.Join(permit.Parts, " ") + "]"))
	return permit
}

func annotate(t *testing.T, object *metav1.ObjectMeta, key string, value any) {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	metav1.SetMetaDataAnnotation(object, key, string(data))
}

func TestANewConfigMapIsCheckedForEachNode(t *testing.T) {
	aliases := "allowedUnsafeSysctls: [&a " + strings.Repeat("x", 10_000) + strings.Repeat(", *a", 30) + "]"
	for text, want := range map[string][2]string{
		"maxPods: 110":                       {"", ""},
		"maxPods: 0110":                      {"octal number 72", "octal number 72"},
		aliases:                              {"64 KiB once its aliases", "64 KiB once its aliases"},
		"mergeDefaultEvictionSettings: true": {"kubelet 1.32.3 has no such field, which is new in 1.33", ""},
	} {
		for i, node := range Observe(withClusterConfig(text, "1.32.3", "1.34.3")).Nodes {
			if got := node.Wanted.Invalid; !strings.Contains(got, want[i]) || (got == "") != (want[i] == "") {
				t.Errorf("%.40q on %s: got %q, want %q", text, node.Name, got, want[i])
			}
		}
	}
}

func TestAConfigMapThatANodeHasAppliedKeepsItsMeaning(t *testing.T) {
	for text, config := range map[string]string{
		"maxPods: 0110":                      `{"maxPods":72}`,
		"mergeDefaultEvictionSettings: true": `{"mergeDefaultEvictionSettings":true}`,
	} {
		permit := uncheckedPermit(config)
		for evidence, add := range map[string]func(Objects){
			"a pod's order": func(o Objects) { annotate(t, &o.Pods[0].ObjectMeta, names.PermitAnnotation, permit) },
			"a node's progress": func(o Objects) {
				annotate(t, &o.Nodes[0].ObjectMeta, names.RolloutAnnotation, Progress{Change: permit.Change, Version: "1.32.3", Done: true})
			},
		} {
			objects := withClusterConfig(text, "1.32.3", "1.32.4")
			add(objects)
			for _, node := range Observe(objects).Nodes {
				if got := node.Wanted; got.Change != permit.Change || string(got.Config) != config {
					t.Errorf("%q with %s: %s gets %+v, want %+v", text, evidence, node.Name, got, permit)
				}
			}
		}
	}
}

func TestAFieldThatANewerKubeletRunsIsStillRefusedForAnOlderOne(t *testing.T) {
	objects := withClusterConfig("mergeDefaultEvictionSettings: true", "1.32.3", "1.34.3")
	// The second pass sees the permits of the first.
	for range 2 {
		nodes := Observe(objects).Nodes
		if nodes[0].Wanted.Invalid == "" || nodes[1].Wanted.Invalid != "" {
			t.Fatalf("got %+v and %+v", nodes[0].Wanted, nodes[1].Wanted)
		}
		for i, node := range nodes {
			annotate(t, &objects.Pods[i].ObjectMeta, names.PermitAnnotation, node.Wanted)
		}
	}
}
