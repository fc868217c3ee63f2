package config

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestWhatATokenMayReadHoldsNoSecret(t *testing.T) {
	secret := []string{"--password=hunter2"}
	c := Cluster{
		ReleaseURL: "https://me:hunter2@example.com/k8s", CNIReleaseURL: "https://hunter2@example.com/cni", Kubelet: Kubelet{ExtraArgs: secret},
	}
	c.APIServer.ExtraArgs, c.Etcd.ExtraArgs = secret, secret
	data, err := json.Marshal(c.Shared())
	if err != nil || strings.Contains(string(data), "hunter2") || !strings.Contains(string(data), "https://example.com/k8s") {
		t.Errorf("got %s, %v", data, err)
	}
}
