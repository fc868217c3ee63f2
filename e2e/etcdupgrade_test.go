//go:build e2e

package e2e

import (
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
)

// oldEtcd is the release of 3.5 that the lab builds.
const oldEtcd = "3.5.37"

func TestEtcdUpgrade(t *testing.T) {
	for name, members := range map[string]int{"one member": 1, "three members": 3} {
		t.Run(name, func(t *testing.T) {
			first := framework.NewWatchedNode(t)
			first.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml")+"etcd: {version: "+oldEtcd+"}\n", 0o644)
			first.Sh(t, "bootlet up --config cluster.yaml")
			c := &framework.HACluster{Servers: []*framework.Node{first}}
			for range members - 1 {
				c.AddServer(t)
			}
			c.WaitHealthy(t)
			const versions = `curl -s 127.0.0.1:2381/metrics | grep -oP '^etcd_(server|cluster)_version\{\w+="\K[^"]+(?="\} 1)' | xargs`
			first.ExpectOutput(t, versions, "3.5 "+oldEtcd)
			w := startWriter(t, c.Servers)
			stop := first.StartClient(t, framework.ClientOptions{Name: "a writing client", Retries: true, Writes: true})
			first.Sh(t, editSettings("/^etcd:/,+1d")+" | tee /dev/stderr | grep 'no way back' >/dev/null")
			stop()
			for _, n := range c.Servers {
				n.WaitForOutput(t, "the new version", versions, "3.6 3.6.5")
			}
			c.WaitHealthy(t)
			w.expectAllKept(t)
			first.ExpectFailure(t, "bootlet operation rollback", "no way back", "etcd")
			first.ExpectFailure(t, editSettings("$aetcd: {version: "+oldEtcd+"}"), "etcd cannot go back")
		})
	}
}
