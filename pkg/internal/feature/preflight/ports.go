package preflight

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// tcpListen is the state of a listening socket in /proc/net/tcp.
const tcpListen = 0x0A

// neededPort is a TCP port on which one of the node's components listens.
type neededPort struct {
	// address is nil where the port is needed on all of them.
	address net.IP
	number  uint64
	usedBy  string
}

// neededPorts returns the ports that a node of this role and config listens on.
func (in *inspection) neededPorts() []neededPort {
	loopback := net.IPv4(127, 0, 0, 1)
	ports := []neededPort{
		{nil, 10250, "the kubelet"},
		{loopback, 10248, "the kubelet"},
		{loopback, uint64(netip.MustParseAddrPort(nodestate.ProxyAddress).Port()), "the API proxy"},
	}
	if in.role == ControlPlane {
		ports = append(ports,
			neededPort{nil, config.APIServerPort, "the API server"}, neededPort{nil, nodestate.PeerPort, "the peer server"},
			neededPort{loopback, 10257, "the controller manager"}, neededPort{loopback, 10259, "the scheduler"})
	}
	if in.runsEtcd() {
		ports = append(ports, neededPort{nil, 2379, "etcd"}, neededPort{nil, 2380, "etcd"}, neededPort{loopback, 2381, "etcd"})
	}
	if !in.cluster.KubeProxy.Disabled {
		ports = append(ports, neededPort{loopback, 10249, "kube-proxy"}, neededPort{nil, 10256, "kube-proxy"})
	}
	address, text, _ := net.SplitHostPort(in.cluster.Agent.MetricsAddress) // checkConfig reports a bad one
	if number, err := strconv.ParseUint(text, 10, 16); err == nil {
		ports = append(ports, neededPort{net.ParseIP(address), number, "agent.metricsAddress"})
	}
	return ports
}

// clashesWith reports whether a socket that listens at that address and port keeps p from being bound.
func (p neededPort) clashesWith(address net.IP, number uint64) bool {
	return p.number == number && (p.address == nil || p.address.IsUnspecified() || address.IsUnspecified() || p.address.Equal(address))
}

// checkPorts fails for each needed port on which another program listens. It reads the kernel's socket table,
// since a trial bind could take the port from a component that is just starting.
func (in *inspection) checkPorts(_ context.Context, f *findings) {
	if in.ownCluster {
		f.okIfEmpty("this cluster's own")
		return
	}
	sockets, err := readProc(in.machine, procfs.FS.NetTCP) //nolint:staticcheck // slow only with very many sockets, and read once
	if err != nil {
		f.warn("listening sockets cannot be listed: "+err.Error(), "check that /proc is mounted")
		return
	}
	sockets6, _ := readProc(in.machine, procfs.FS.NetTCP6) //nolint:staticcheck // as above; a kernel without IPv6 has no such table
	sockets = append(sockets, sockets6...)
	for _, needed := range in.neededPorts() {
		for _, socket := range sockets {
			if socket.St == tcpListen && needed.clashesWith(socket.LocalAddr, socket.LocalPort) {
				f.fail(fmt.Sprintf("port %d, for %s, is held by %s", needed.number, needed.usedBy, in.socketOwner(socket.Inode)),
					"stop that program; if it is an old cluster's, run bootlet reset")
				break
			}
		}
	}
	f.okIfEmpty("all free")
}

// socketOwner names the process that has the socket with that inode open.
func (m machine) socketOwner(inode uint64) string {
	processes, _ := readProc(m, procfs.FS.AllProcs) // the message also works without the name
	for _, process := range processes {
		if files, _ := process.FileDescriptorTargets(); slices.Contains(files, fmt.Sprintf("socket:[%d]", inode)) {
			name, _ := process.Comm()
			return fmt.Sprintf("%s (pid %d)", name, process.PID)
		}
	}
	return "another program"
}
