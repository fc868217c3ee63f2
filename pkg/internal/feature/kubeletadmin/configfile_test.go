package kubeletadmin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func configFile(text string) ConfigFile {
	return testutil.Must(ReadConfigFile("-", strings.NewReader(text)))
}

func configMapOf(metadata, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: " + metadata + "\ndata:\n  " + data
}

func TestAConfigFileReadsTheSameHoweverItComes(t *testing.T) {
	const plain = "# ours\nmaxPods: 50\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	for text, layer := range map[string]string{
		plain: "", "\ufeff" + windows: "", testutil.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)): "",
		configMapOf("{name: kubelet-pool-edge}", "config.yaml: |\n    # ours\n    maxPods: 50\n"): "kubelet-pool-edge",
		configMapOf("{name: kubelet-cluster, namespace: kube-system, creationTimestamp: 2025-01-01T00:00:00Z, resourceVersion: '7'}",
			`config.yaml: "# ours\nmaxPods: 50\n"`): "kubelet-cluster",
	} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		expectNoError(t, os.WriteFile(path, []byte(text), 0o600))
		for _, path := range []string{path, "-"} {
			file, err := ReadConfigFile(path, strings.NewReader(text))
			if err != nil || file.Layer != layer || file.text != plain || string(file.config) != `{"maxPods":50}` {
				t.Errorf("%q from %s: got %+v, %v", text, path, file, err)
			}
		}
	}
}

func TestAMistakeInAConfigFileHasItsLine(t *testing.T) {
	for text, want := range map[string][]string{
		"maxPods: 5\nmaxPod: 5\nauthorization:\n  mode: AlwaysAllow\n": {"input:2: maxPod: unknown field", "input:4: authorization.mode: "},
		"maxPods: 5\nkubeReserved:\n\tcpu: 1\n":                        {"input:3: not valid YAML"},
		" \n":                                                          {"is empty", "config delete"},
		"kind: Pod\n":                                                  {"input:1: kind: "},
		strings.Repeat("#", 65<<10):                                    {"input: it is larger than 64 KiB"},
		strings.Repeat("#", maxFileSize+1):                             {"limit of 1 MiB"},
		configMapOf("{name: kubelet-cluster}", "config.yaml: |\n    maxPods: 5\n    maxPod: 5\n"): {"input:7: maxPod: "},
		configMapOf("{name: kubelet-cluster}", `config.yaml: "\n\nmaxPod: 5"`):                    {"input:5: maxPod: "},
		configMapOf("{name: coredns, namespace: default}", "Corefile: x"): {
			"input:3: metadata.name: ", "input:3: metadata.namespace: ", "input:4: data: ",
		},
	} {
		_, err := ReadConfigFile("-", strings.NewReader(text))
		expectText(t, err, want...)
	}
}
