//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// takeEtcdLead is a script that makes the node's member the leader of etcd.
const takeEtcdLead = `own=$(` + etcdctl + `endpoint status | awk -F', ' '{ print $2 }')
	all=$(` + etcdctl + `member list | awk -F', ' '{ print $5 }' | paste -sd,)
	` + etcdctl + `--endpoints $all move-leader $own`

// virtualIP returns an address of the lab's main link that no node gets.
func virtualIP(n *framework.Node) netip.Addr { return n.Gateway().Next() }

// holderOf waits until exactly one of the nodes has the address, and returns it.
func holderOf(t *testing.T, address netip.Addr, nodes ...*framework.Node) (holder *framework.Node) {
	t.Helper()
	framework.Eventually(t, "one node to hold "+address.String(), func() error {
		holders := slices.DeleteFunc(slices.Clone(nodes), func(n *framework.Node) bool {
			return n.Run(t, "ip -o address | grep -F ' "+address.String()+"/'").Err != nil
		})
		if len(holders) != 1 {
			return fmt.Errorf("%d nodes hold it", len(holders))
		}
		holder = holders[0]
		return nil
	})
	return holder
}

func TestVirtualIP(t *testing.T) {
	for name, option := range map[string]framework.NodeOption{"IPv4": func(*lab.Options) {}, "IPv6": framework.IPv6Only} {
		t.Run(name, func(t *testing.T) { testVirtualIP(t, option) })
	}
}

func testVirtualIP(t *testing.T, option framework.NodeOption) {
	first, client := framework.NewNode(t, option), framework.NewNode(t, option, routed)
	address := virtualIP(first)
	first.ExpectRefusal(t, "bootlet up --virtual-ip "+first.Gateway().String(), "another host answers at the virtual address")
	first.ExpectRefusal(t, "bootlet up --virtual-ip "+client.Gateway().Next().String(), "is on no link of this host")
	first.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	first.Sh(t, "bootlet up --config cluster.yaml --virtual-ip "+address.String())
	client.ExpectRefusal(t, first.JoinCommand(t, "--control-plane"), "is on no link of this host")
	c := framework.HACluster{Servers: []*framework.Node{first, framework.NewNode(t, option), framework.NewNode(t, option)}}
	for _, n := range c.Servers[1:] {
		n.Sh(t, first.JoinCommand(t, "--control-plane"))
	}
	c.WaitHealthy(t)
	// The client is no node of the cluster, and reaches it through the router.
	first.CopyTo(t, client, lab.AdminKubeconfig)
	client.Sh(t, "grep -F "+address.String()+" "+lab.AdminKubeconfig)
	const useAPI = "kubectl --request-timeout 1s get namespace default"
	f := framework.FleetOf(first, c.Servers[1:]...)

	for _, fault := range []struct {
		name       string
		leadsEtcd  bool
		begin, end func(*framework.Node, *testing.T)
	}{
		{"loses power", false, (*framework.Node).CutPower, (*framework.Node).Boot},
		{"leads etcd and loses power", true, (*framework.Node).CutPower, (*framework.Node).Boot},
		{"leads etcd and is cut off", true, (*framework.Node).Partition, (*framework.Node).Heal},
		{
			"has a hung agent", false,
			func(n *framework.Node, t *testing.T) { n.Sh(t, "kill -STOP "+framework.AgentPID) },
			func(n *framework.Node, t *testing.T) { n.Sh(t, "kill -CONT "+framework.AgentPID) },
		},
	} {
		f.Step(t, "the address moves when its node "+fault.name, func(t *testing.T) {
			lost := holderOf(t, address, c.Servers...)
			leader := c.ServersExcept(lost)[0]
			if fault.leadsEtcd {
				leader = lost
			}
			leader.Sh(t, takeEtcdLead)
			client.WaitFor(t, "the API", useAPI)
			fault.begin(lost, t)
			holderOf(t, address, c.ServersExcept(lost)...)
			client.WaitFor(t, "the API", useAPI)
			if lost.On() {
				lost.WaitFor(t, "the old holder to lose it", "! ip -o address | grep -F ' "+address.String()+"/'")
			}
			fault.end(lost, t)
			c.WaitHealthy(t)
			holderOf(t, address, c.Servers...)
		})
	}
}

func TestVirtualIPOnARunningCluster(t *testing.T) {
	n := framework.NewQuickCluster(t)
	address := virtualIP(n)
	n.ExpectFailure(t, framework.Reconfigure("virtualIP: "+n.Gateway().String()), "another host answers")
	n.Sh(t, "bootlet operation abort; "+framework.Reconfigure("virtualIP: "+address.String()))
	n.WaitFor(t, "the API at the address", "grep -F "+address.String()+" "+lab.AdminKubeconfig+"; kubectl --request-timeout 1s get nodes")
	n.ExpectSurvivesPowerCut(t)
	n.Sh(t, "KUBECONFIG=/etc/kubernetes/super-admin.conf; "+framework.Reconfigure(`virtualIP: ""`))
	n.WaitFor(t, "the address to go", "! ip -o address | grep -F ' "+address.String()+"/'")
	n.WaitHealthy(t)
}

func TestVirtualIPAfterARecoveryOnAnotherLink(t *testing.T) {
	lost, host := framework.NewWatchedNode(t), framework.NewNode(t, routed)
	for _, n := range []*framework.Node{lost, host} {
		n.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
	}
	lost.Sh(t, "bootlet up --config cluster.yaml --virtual-ip "+virtualIP(lost).String())
	lost.Sh(t, "bootlet backup save "+framework.BackupFile)
	lost.CopyTo(t, host, framework.BackupFile)
	lost.CutPower(t)
	host.Sh(t, "bootlet recover --yes --backup "+framework.BackupFile+
		" 2>&1 | tee /dev/stderr | grep 'not on the link of the virtual' >/dev/null")
	host.WaitHealthy(t)

	host.Subtest(t, "a change of another setting does not bring the address back", func(t *testing.T) {
		host.Sh(t, framework.Reconfigure("extraSANs: [api.example.com]"))
		host.Sh(t, "! grep -F "+virtualIP(lost).String()+" "+lab.AdminKubeconfig)
		host.WaitHealthy(t)
	})
	host.Subtest(t, "the cluster takes an address of its new link", func(t *testing.T) {
		address := virtualIP(host).String()
		host.Sh(t, framework.Reconfigure("virtualIP: "+address))
		host.WaitFor(t, "the API at the address", "grep -F "+address+" "+lab.AdminKubeconfig+"; kubectl --request-timeout 1s get nodes")
	})
}
