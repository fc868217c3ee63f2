//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// hostFirewall is one way in which hosts come with a firewall.
type hostFirewall struct{ enable, reload string }

const installPackage = "apt-get -qq update 2>/dev/null; " +
	"DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install >/dev/null "

func ufw() hostFirewall {
	return hostFirewall{installPackage + "ufw; ufw --force enable; systemctl enable --now ufw", "ufw reload"}
}

func firewalld() hostFirewall {
	return hostFirewall{installPackage + "firewalld; systemctl enable --now firewalld; firewall-cmd --state", "firewall-cmd --complete-reload"}
}

// rejectRules are like those of some clouds' images. Their reload removes every other rule of the table.
func rejectRules() hostFirewall {
	const load = `printf '%s\n' '*filter' '-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT' '-A INPUT -i lo -j ACCEPT' ` +
		`'-A INPUT -j REJECT --reject-with icmp-host-prohibited' ` +
		`'-A FORWARD -j REJECT --reject-with icmp-host-prohibited' COMMIT | iptables-restore`
	return hostFirewall{load, load}
}

// canConnect returns a script that succeeds if it can open a TCP connection to a node.
func canConnect(to *framework.Node, port int) string {
	return fmt.Sprintf("timeout 2 bash -c 'exec 3<>/dev/tcp/%s/%d'", to.IP(), port)
}

func routed(o *lab.Options) { o.Routed = true }

// TestFirewalls has two control-plane nodes on one link and a worker behind a router, each with another firewall.
func TestFirewalls(t *testing.T) {
	first, second, worker := framework.NewNode(t), framework.NewNode(t), framework.NewNode(t, routed)
	f := framework.FleetOf(first, second, worker)
	firewalls := map[*framework.Node]hostFirewall{first: firewalld(), second: ufw(), worker: rejectRules()}
	for n, firewall := range firewalls {
		n.Sh(t, firewall.enable+"; systemd-run --unit other busybox httpd -f -p 7777")
	}
	const listRules = "{ iptables-save; nft list ruleset; ls /etc/firewalld/policies; } 2>/dev/null | grep -i 'bootlet\\|10250' || true"
	expectWorking := func(t *testing.T) {
		t.Helper()
		first.WaitForPodTraffic(t, "a", "b", "c")
		first.WaitForPodTraffic(t, "c", "b", "a")
		first.WaitHealthy(t)
		second.WaitHealthy(t)
		first.WaitForOutput(t, "every node's metrics", "kubectl top nodes --no-headers | grep -vc unknown", "3")
	}

	f.Step(t, "the cluster works", func(t *testing.T) {
		first.Write(t, "/root/cluster.yaml", framework.Fixture(t, "quick-trials.yaml"), 0o644)
		first.Sh(t, "bootlet up --config cluster.yaml --addons metrics-server")
		worker.Sh(t, first.JoinCommand(t))
		second.Sh(t, first.JoinCommand(t, "--control-plane"))
		first.Sh(t, framework.RunWebPod("a", first)+"; "+framework.RunWebPod("b", second)+"; "+framework.RunWebPod("c", worker))
		expectWorking(t)
		first.ExpectOutput(t, "ip route show proto 176 | grep -c 'via "+second.IP().String()+" dev eth0 *$'", "1")
	})

	f.Step(t, "it still works after each firewall reloads", func(t *testing.T) {
		for n, firewall := range firewalls {
			n.Sh(t, firewall.reload)
		}
		expectWorking(t)
		for n := range firewalls {
			n.WaitFor(t, "masquerading", "iptables -t nat -C POSTROUTING -j BOOTLET-MASQUERADE")
		}
	})

	f.Step(t, "other ports stay closed, to hosts and to pods", func(t *testing.T) {
		for to, from := range map[*framework.Node]*framework.Node{first: second, second: worker, worker: first} {
			to.Sh(t, canConnect(to, 7777))
			from.Sh(t, canConnect(to, 10250)+"; ! "+canConnect(to, 7777))
			first.Sh(t, "! kubectl exec a -- timeout 2 nc "+to.IP().String()+" 7777 -e true")
		}
	})

	f.Step(t, "an administrator's own rule for a host wins", func(t *testing.T) {
		second.Sh(t, "ufw deny from "+worker.IP().String()+" to any port 10250")
		worker.Sh(t, "! "+canConnect(second, 10250))
	})

	f.Step(t, "allowFrom closes the ports to other networks", func(t *testing.T) {
		second.Sh(t, "ufw --force delete 1")
		outsider := framework.NewNode(t)
		outsider.Sh(t, canConnect(first, 6443)+"; "+canConnect(second, 6443))
		first.Sh(t, framework.Reconfigure(fmt.Sprintf("firewall: {allowFrom: [%s/32, %s/32, %s/32]}", first.IP(), second.IP(), worker.IP())))
		for n := range firewalls {
			outsider.WaitFor(t, "the port to close", "! "+canConnect(n, 10250))
		}
		expectWorking(t)
	})

	f.Step(t, "a reset closes all again", func(t *testing.T) {
		for _, n := range []*framework.Node{worker, second, first} {
			n.Sh(t, "bootlet reset --yes")
			n.ExpectOutput(t, listRules, "")
		}
		first.Sh(t, "firewall-cmd --state")
		second.Sh(t, "ufw status | grep -x 'Status: active'")
	})
}
