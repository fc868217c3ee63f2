//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/bootlet/bootlet/e2e/framework"
	"github.com/bootlet/bootlet/hack/lab"
)

// podAddress returns a shell expression for a pod's address in one IP family.
func podAddress(pod string, ipv6 bool) string {
	pattern := map[bool]string{false: `'\.'`, true: ":"}[ipv6]
	return "$(kubectl get pod " + pod + ` -o jsonpath='{range .status.podIPs[*]}{.ip}{"\n"}{end}' | grep ` + pattern + ")"
}

// TestPodNetworkLayouts has two nodes on a plain link, one whose link drops foreign addresses, and one behind a router.
func TestPodNetworkLayouts(t *testing.T) {
	for _, cluster := range []struct {
		name, flags string
		option      framework.NodeOption
		families    []bool
		mtu         string
	}{
		{"dual stack", " --pod-cidr 10.244.0.0/16,fd00:10:244::/56", func(*lab.Options) {}, []bool{false, true}, "1430"},
		{"IPv6", "", framework.IPv6Only, []bool{true}, "1430"},
	} {
		t.Run(cluster.name, func(t *testing.T) {
			cp, plain := framework.NewNode(t, cluster.option), framework.NewNode(t, cluster.option)
			filtered := framework.NewNode(t, cluster.option, func(o *lab.Options) { o.AddressFilter = true })
			remote := framework.NewNode(t, cluster.option, routed)
			f := framework.FleetOf(cp, plain, filtered, remote)
			cp.Sh(t, "bootlet up"+cluster.flags)
			pods := map[string]*framework.Node{"cp": cp, "plain": plain, "filtered": filtered, "remote": remote}
			for name, n := range pods {
				if n != cp {
					n.Sh(t, cp.JoinCommand(t))
				}
				cp.Sh(t, framework.RunWebPod(name, n))
			}
			expectTraffic := func(t *testing.T) {
				t.Helper()
				cp.WaitForPodTraffic(t, "cp", "plain", "filtered", "remote")
				cp.WaitForPodTraffic(t, "remote", "plain", "cp", "filtered")
				f.WaitHealthy(t)
			}

			f.Step(t, "pods reach each other, with full-size packets, directly where that works", func(t *testing.T) {
				expectTraffic(t)
				cp.ExpectOutput(t, "kubectl exec remote -- cat /sys/class/net/eth0/mtu", cluster.mtu)
				for _, ipv6 := range cluster.families {
					for _, to := range []string{"plain", "filtered", "remote"} {
						address := podAddress(to, ipv6)
						cp.WaitFor(t, "a full-size ping of "+to, "kubectl exec cp -- ping -c 1 -W 2 -s $(("+cluster.mtu+" - 48)) "+address)
						want := map[bool]string{true: "eth0", false: "bootlet"}[to == "plain"]
						cp.WaitForOutput(t, "the route to "+to, "ip route get "+address+` | grep -oP 'dev \K[a-z0-9]+'`, want)
					}
				}
				cp.Sh(t, "kubectl exec remote -- sh -c 'head -c 5000000 /dev/zero >/tmp/large'; address="+podAddress("remote", true)+
					"; [ $(kubectl exec filtered -- timeout 20 wget -qO- http://[$address]/large | wc -c) = 5000000 ]")
				cp.ExpectOutput(t, `awk '/FragCreates/ { print $2 }' /proc/net/snmp6`, "0")
			})

			f.Step(t, "routes that another program removes are back at once", func(t *testing.T) {
				const count = "{ ip route show proto 176; ip -6 route show proto 176; } | wc -l"
				before := cp.Sh(t, count)
				cp.Sh(t, "ip route flush proto 176; ip -6 route flush proto 176; "+
					"timeout 20 sh -c 'until [ $("+count+") = "+before+" ]; do sleep .2; done'")
				expectTraffic(t)
			})

			f.Step(t, "a node finds its way again after a power cut", func(t *testing.T) {
				filtered.CutPower(t)
				filtered.Boot(t)
				expectTraffic(t)
			})

			f.Step(t, "only nodes may use the tunnel", func(t *testing.T) {
				const packets = 300
				// Each packet is the VXLAN header of bootlet-vx6, and a frame that no host takes.
				send := fmt.Sprintf(`printf '\10\0\0\0\0\0\200\0\2\0\0\0\0\1\2\0\0\0\0\2%%064d' 0 >/tmp/packet
					for i in $(seq %d); do cat /tmp/packet >/dev/udp/%s/10272; done`, packets, remote.IPv6())
				arrives := func(from *framework.Node, shell string) bool {
					const count = "cat /sys/class/net/bootlet-vx6/statistics/rx_packets"
					before := remote.Sh(t, count)
					from.Pipe(t, send, shell)
					return remote.Run(t, fmt.Sprintf("[ $(($(%s) - %s)) -ge %d ]", count, before, packets)).Err == nil
				}
				byNode, byPod := arrives(plain, "bash -e"), arrives(plain, "nsenter -n -t $(pgrep -xo httpd) bash -e")
				if byOther := arrives(framework.NewNode(t, cluster.option), "bash -e"); !byNode || byPod || byOther {
					t.Errorf("packets arrive from a node: %t, from a pod: %t, from another host: %t", byNode, byPod, byOther)
				}
			})

			f.Step(t, "the bridge keeps its MTU when its last pod goes", func(t *testing.T) {
				cp.Sh(t, "kubectl drain --force --ignore-daemonsets "+remote.Name)
				remote.WaitForOutput(t, "the bridge to have no port", "ls /sys/class/net/bootlet0/brif", "")
				remote.ExpectOutput(t, "cat /sys/class/net/bootlet0/mtu", cluster.mtu)
			})

			f.Step(t, "a reset removes the tunnel", func(t *testing.T) {
				remote.Sh(t, "bootlet reset --yes")
				remote.ExpectOutput(t, "{ ip -o link; nft list tables; ip -6 route show proto 176; } | grep 'bootlet\\|via' || true", "")
			})
		})
	}
}

func TestNoDefaultRoute(t *testing.T) {
	n := framework.NewWatchedNode(t)
	n.Sh(t, "ip route delete default; ip -6 route delete default; bootlet up --node-address "+n.IP().String())
	const reachAPI = "curl -sk --max-time 3 https://10.96.0.1/livez"
	n.ExpectOutput(t, reachAPI, "ok")
	n.Sh(t, "kubectl run host --image "+lab.BusyboxImage+
		` --overrides '{"spec":{"hostNetwork":true,"dnsPolicy":"ClusterFirstWithHostNet"}}' -- sleep 1000`)
	n.WaitFor(t, "a pod on the host's network to reach a Service", "kubectl exec host -- timeout 5 nc -w 3 kubernetes.default 443 -e true")
	n.Sh(t, "bootlet status; bootlet reset --yes")
	n.ExpectOutput(t, "ip route show proto 176", "")
}

func TestChangeOfPodNetwork(t *testing.T) {
	f := framework.FleetOf(framework.NewQuickCluster(t))
	f.Workers = []*framework.Node{f.AddNode(t)}
	cp, worker := f.Node, f.Workers[0]
	cp.Sh(t, framework.RunWebPod("a", cp)+"; "+framework.RunWebPod("b", worker))
	cp.WaitForPodTraffic(t, "a", "b")
	const otherConfig = "/etc/cni/net.d/10-other.conflist"
	// The other network is a bridge with other ranges, under a plugin name of its own.
	install := func(n, other *framework.Node) {
		n.Write(t, otherConfig, fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "other", "plugins": [{"type": "other", "bridge": "other0",
			"isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.%d.0/24"}}]}`, 100+n.Number), 0o644)
		n.Sh(t, fmt.Sprintf("ip route add 10.244.%d.0/24 via %s", 100+other.Number, other.IP()))
	}
	const getNetworks = `kubectl get pods -A -o jsonpath='{range .items[*]}{.status.podIP}{"\n"}{end}' | grep ^10.244 | ` +
		`awk -F. '{ print ($3 > 100 ? "other" : "bootlet") }' | sort -u | xargs`
	disable := framework.Reconfigure("podNetwork: {disabled: true}")

	f.Step(t, "with no other network, the change is refused before a pod is touched", func(t *testing.T) {
		f.ForbidDisruption(t)
		cp.ExpectFailure(t, disable, "no other pod network has a config")
	})

	f.Step(t, "a network that is installed and not used fails the status", func(t *testing.T) {
		install(cp, worker)
		install(worker, cp)
		cp.ExpectFailure(t, "bootlet status", otherConfig+" is not used", "set podNetwork.disabled")
	})

	f.Step(t, "a plugin that the runtime would not find is named", func(t *testing.T) {
		f.ForbidDisruption(t)
		cp.ExpectFailure(t, framework.OperationCommand("operation retry"), `needs the CNI plugin "other"`, "/opt/cni/bin")
	})

	f.Step(t, "the other network takes over", func(t *testing.T) {
		for _, n := range f.All() {
			n.Sh(t, "cp /opt/cni/bin/bridge /opt/cni/bin/other")
		}
		t.Log(cp.Sh(t, framework.OperationCommand("operation retry")+" 2>&1"))
		cp.WaitForOutput(t, "every pod to move", getNetworks, "other")
		cp.WaitForPodTraffic(t, "a", "b")
		f.WaitHealthy(t)
		for _, n := range f.All() {
			n.WaitForOutput(t, "bootlet's network to go", "{ ls /etc/cni/net.d; ip -o link; ip route show proto 176; iptables-save; } | "+
				"grep -i 'bootlet\\|via' | grep -v BOOTLET-INPUT || true", "")
		}
		cp.Sh(t, "! kubectl -n kube-system get ds kube-network-policies")
	})

	f.Step(t, "a file that leaves the setting out keeps it", func(t *testing.T) {
		cp.Sh(t, "! bootlet upgrade --config cluster.yaml --dry-run 2>&1 | grep podNetwork")
	})

	f.Step(t, "bootlet's network comes back", func(t *testing.T) {
		for _, n := range f.All() {
			n.Sh(t, "rm "+otherConfig)
		}
		cp.WaitForOutput(t, "the nodes to have no network", "kubectl get nodes | grep -c NotReady", "2")
		t.Log(cp.Sh(t, framework.Reconfigure("podNetwork: {disabled: false}")+" 2>&1"))
		cp.WaitForOutput(t, "every pod to move", getNetworks, "bootlet")
		cp.WaitForPodTraffic(t, "a", "b")
		f.WaitHealthy(t)
	})
}
