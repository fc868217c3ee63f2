package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

const (
	// Host numbers are the last byte of both addresses.
	gateway   = 1
	firstNode = 11
	lastNode  = 250
)

// link is the number of one of the lab's bridges. The lab routes between them.
type link byte

const (
	mainLink link = iota
	routedLink
)

func (l link) bridge() string { return fmt.Sprintf("lab%d", l) }

func (l link) ipv4(host byte) netip.Addr {
	return netip.AddrFrom4([4]byte{172, 30, 77 + byte(l), host})
}

func (l link) ipv6(host byte) netip.Addr {
	return netip.AddrFrom16([16]byte{0: 0xfd, 1: 0x77, 2: 0x01, 3: 0xab, 7: byte(l), 15: host})
}

// mac is fixed so that neighbours' caches stay right across a reboot.
func mac(host byte) net.HardwareAddr { return net.HardwareAddr{2, 0, 0, 0, 77, host} }

func (l *Lab) shared(name string) string { return filepath.Join(l.state, "shared", name) }

// holder keeps the bridge's namespace alive. Unlike a named namespace, it
// leaves no mount behind.
func (l *Lab) holder() daemon { return daemon(l.shared("network")) }

func (l *Lab) startNetwork(ctx context.Context) error {
	if err := os.MkdirAll(l.shared(""), 0o700); err != nil {
		return err
	}
	if err := l.holder().start(ctx, syscall.CLONE_NEWNET, "sleep", "infinity"); err != nil {
		return err
	}
	return l.inNetwork(func() error {
		// A router with no routes refuses at once, where a host would stay silent.
		for _, key := range []string{"ipv4/ip_forward", "ipv6/conf/all/forwarding"} {
			if err := os.WriteFile("/proc/sys/net/"+key, []byte("1"), 0); err != nil {
				return err
			}
		}
		return errors.Join(mainLink.add(), routedLink.add())
	})
}

// add makes the link's bridge, with the gateway's addresses.
func (l link) add() error {
	bridge := &netlink.Bridge{
		LinkAttrs:         netlink.LinkAttrs{Name: l.bridge(), HardwareAddr: mac(gateway), TxQLen: -1},
		MulticastSnooping: new(false),
	}
	if err := netlink.LinkAdd(bridge); err != nil {
		return fmt.Errorf("adding the bridge: %w", err)
	}
	return configureLink(bridge, l.ipv4(gateway), l.ipv6(gateway))
}

// configureLink brings up loopback and a link with its addresses.
func configureLink(link netlink.Link, addrs ...netip.Addr) error {
	for _, addr := range addrs {
		mask := net.CIDRMask(24, 32)
		if addr.Is6() {
			mask = net.CIDRMask(64, 128)
		}
		err := netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: addr.AsSlice(), Mask: mask}, Flags: syscall.IFA_F_NODAD})
		if err != nil {
			return fmt.Errorf("adding address %s: %w", addr, err)
		}
	}
	loopback := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}
	return errors.Join(netlink.LinkSetUp(loopback), netlink.LinkSetUp(link))
}

// DialContext connects from inside the lab's network. The address must hold an IP, not a name.
func (l *Lab) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	// Resolving a name would leave the thread that is in the namespace.
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, fmt.Errorf("dialling into the lab needs IP:port: %w", err)
	}
	var conn net.Conn
	err := l.inNetwork(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Listen opens a TCP port inside the lab's network, at one of the gateway's addresses.
func (l *Lab) Listen(ctx context.Context, address netip.AddrPort) (listener net.Listener, err error) {
	err = l.inNetwork(func() (err error) {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address.String())
		return err
	})
	return listener, err
}

func (l *Lab) inNetwork(f func() error) error {
	pid := l.holder().pid()
	if pid == 0 {
		return errors.New("the lab's network is down: create a node first")
	}
	return inNetworkOf(pid, f)
}

// inNetworkOf runs f on a thread in the network namespace of a process.
func inNetworkOf(pid int, f func() error) error {
	target, err := netns.GetFromPid(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := netns.Get()
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		if err = netns.Set(target); err == nil {
			err = f()
		}
		// A thread that cannot go back stays locked, and ends with the goroutine.
		if netns.Set(home) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}
