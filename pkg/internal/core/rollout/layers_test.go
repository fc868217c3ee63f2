package rollout

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

func layerOf(text string) Layer {
	return parseLayer(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: names.ClusterConfigMap}, Data: map[string]string{ConfigKey: text}})
}

func TestALayerReadsTheSameHoweverItWasSaved(t *testing.T) {
	const (
		plain  = "maxPods: 50\nevictionHard:\n  memory.available: 200Mi\n"
		header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
		want   = `{"evictionHard":{"memory.available":"200Mi"},"maxPods":50}`
	)
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	layers := map[string]Layer{
		"plain": layerOf(plain), "with its kind": layerOf(header + plain), "CRLF and a mark": layerOf("\ufeff" + windows),
		"no last line end": layerOf(strings.TrimSpace(plain)), "comments and markers": layerOf("# ours\n---\n" + plain + "---\n"),
		"a field with no value": layerOf(plain + "kubeReserved:\n"),
		"JSON":                  layerOf("{\n\t\"maxPods\": 50,\n\t\"evictionHard\": {\"memory.available\": \"200Mi\"}\n}"),
	}
	for name, permit := range map[string]unicode.Endianness{"UTF-16LE": unicode.LittleEndian, "UTF-16BE": unicode.BigEndian} {
		data, err := unicode.UTF16(permit, unicode.UseBOM).NewEncoder().Bytes([]byte(windows))
		if err != nil {
			t.Fatal(err)
		}
		layers[name] = parseLayer(&corev1.ConfigMap{BinaryData: map[string][]byte{ConfigKey: data}})
	}
	for name, layer := range layers {
		if string(layer.Config) != want || layer.Invalid != "" {
			t.Errorf("%s: got %s, %q", name, layer.Config, layer.Invalid)
		}
	}
	for _, text := range []string{"", "{}", header} {
		if layer := layerOf(text); layer.Config != nil || layer.Invalid != "" {
			t.Errorf("%q sets nothing, but gives %s, %q", text, layer.Config, layer.Invalid)
		}
	}
}

func TestAMistakeMakesALayerInvalid(t *testing.T) {
	for text, want := range map[string]string{
		"maxPod: 5":                          "maxPod: unknown field; write maxPods",
		"maxPods: many":                      "maxPods: expected a whole number",
		"maxPods: 1\nmaxPods: 2":             "already set",
		"syncFrequency: 1d":                  "not a duration",
		"evictionHard:\n\ta: b":              "tab",
		"staticPodURL: http://example.test/": "open the kubelet",
		"kind: Pod":                          "KubeletConfiguration",
		"maxPods: 1\n---\nmaxPods: 2":        "second document",
		"# caf\xe9\nmaxPods: 1":              "UTF-8",
		strings.Repeat("#", maxConfigSize+1): "larger than 64 KiB",
	} {
		layer := layerOf(text)
		if layer.Config != nil || !strings.Contains(layer.Invalid, want) || !strings.Contains(layer.Invalid, names.ClusterConfigMap) {
			t.Errorf("%.40q: got %s, %q", text, layer.Config, layer.Invalid)
		}
	}
	misnamed := &corev1.ConfigMap{Data: map[string]string{"kubelet.yaml": "maxPods: 5"}}
	if layer := parseLayer(misnamed); !strings.Contains(layer.Invalid, "no such key") {
		t.Errorf("another key: got %+v", layer)
	}
}

func TestLaterLayersWin(t *testing.T) {
	base := []byte(`{ "maxPods": 110, "clusterDNS": ["a", "b"], "kubeReserved": {"cpu": "1"} }`)
	overrides, err := Merge(nil, layerOf("maxPods: 1\nclusterDNS: [c]"), Layer{}, layerOf("maxPods: 2\nkubeReserved: {memory: 1Gi}"))
	if err != nil {
		t.Fatal(err)
	}
	wantConfig := `{"clusterDNS":["c"],"kubeReserved":{"cpu":"1","memory":"1Gi"},"maxPods":2}`
	if got, err := EffectiveConfig(base, overrides); err != nil || string(got) != wantConfig {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := EffectiveConfig(base, layerOf("maxPods: 110").Config); err != nil || string(got) != string(base) {
		t.Errorf("a layer that changes nothing gives %s, %v", got, err)
	}
	if _, err := Merge(base, layerOf("maxPod: 1"), layerOf("maxPods: 2")); err == nil {
		t.Error("a later layer hides an invalid one")
	}
}
