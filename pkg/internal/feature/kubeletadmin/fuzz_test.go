package kubeletadmin

import (
	"bytes"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/api/kubeletconfig"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// FuzzKubeletConfig holds the command, the controller and the node to one reading.
func FuzzKubeletConfig(f *testing.F) {
	f.Add("maxPods: 5\nevictionHard: {memory.available: 5%}\nfeatureGates: {A: true}\nsyncFrequency: 1m\n")
	f.Add("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kubelet-cluster}\ndata:\n" +
		"  config.yaml: |\n    authentication: {anonymous: {enabled: true}}\n")
	f.Add(`{"logging":{"flushFrequency":5,"options":{"text":{"infoBufferSize":"1e3"}}},"reservedMemory":[{"limits":{"memory":"1Gi"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := ReadConfigFile("-", strings.NewReader(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "standard input") {
				t.Fatalf("no place in: %v", err)
			}
			return
		}
		if config, err := rollout.ParseConfig([]byte(file.text)); err != nil || !bytes.Equal(config, file.config) {
			t.Fatalf("the controller reads %s, not %s: %v", config, file.config, err)
		}
		if err := kubeletconfig.CheckConfig(file.config); err != nil {
			t.Fatalf("a node refuses %s: %v", file.config, err)
		}
	})
}
