package reuseport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// steer briefly joins the group of listeners on at with a socket of its own, and attaches the BPF program through that.
func steer(at netip.AddrPort) error {
	fd, local, err := socketFor(at)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()

	// With SO_REUSEADDR alone, a bind succeeds unless there is a listener, and disturbs nobody.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	if err := unix.Bind(fd, local); !errors.Is(err, unix.EADDRINUSE) {
		return err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err != nil {
		return err
	}
	// A SYN that reaches this socket is dropped and sent again, rather than accepted and then reset.
	// Some kernels keep such a filter from unprivileged callers, and steering is worth that instant's risk.
	dropAll := []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K}}
	if err := attach(fd, unix.SO_ATTACH_FILTER, dropAll); err != nil && !errors.Is(err, unix.EPERM) {
		return err
	}
	if err := unix.Bind(fd, local); err != nil {
		return fmt.Errorf("its listener does not share the port: %w", err)
	}
	// A socket joins the group only by listening, and a program attached earlier would be lost.
	sockets, err := readPortSockets(at.Port(), onlyListeners)
	if err != nil {
		return err
	}
	program := oldestListener(sourceRule{probeSource(), anyListener}, sourceRule{selfSource(at), uint32(len(sockets.listening))})
	if err := unix.Listen(fd, 0); err != nil {
		return err
	}
	return attach(fd, unix.SO_ATTACH_REUSEPORT_CBPF, program)
}

// socketFor returns a socket and the address to bind it to. It picks the family as Go does, since each family has its own group.
// The socket is plain TCP: an MPTCP listener is in the group through its TCP subflow, but takes no program itself.
func socketFor(at netip.AddrPort) (int, unix.Sockaddr, error) {
	const kind = unix.SOCK_STREAM | unix.SOCK_CLOEXEC
	ip, port := at.Addr().Unmap(), int(at.Port())
	if ip.IsUnspecified() {
		ip = netip.IPv6Unspecified()
	}
	if ip.Is6() {
		fd, err := unix.Socket(unix.AF_INET6, kind, unix.IPPROTO_TCP)
		if err == nil {
			if err := unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0); err != nil {
				return 0, nil, errors.Join(err, unix.Close(fd))
			}
			return fd, &unix.SockaddrInet6{Port: port, Addr: ip.As16()}, nil
		}
		if !ip.IsUnspecified() || !errors.Is(err, unix.EAFNOSUPPORT) {
			return 0, nil, err
		}
		ip = netip.IPv4Unspecified()
	}
	fd, err := unix.Socket(unix.AF_INET, kind, unix.IPPROTO_TCP)
	return fd, &unix.SockaddrInet4{Port: port, Addr: ip.As4()}, err
}

// sourceRule sends connections from source to the listener at index. If that is out of range, the kernel picks one by hash.
type sourceRule struct {
	source netip.Addr
	index  uint32
}

const anyListener = math.MaxUint32

// oldestListener builds a BPF program that selects the listener at index 0, except for the sources in exceptions.
func oldestListener(exceptions ...sourceRule) []unix.SockFilter {
	const ipHeader = 1<<32 - 0x100000 // SKF_NET_OFF
	var program []unix.SockFilter
	for _, e := range exceptions {
		version, offset := uint32(4), uint32(12)
		if e.source.Is6() {
			version, offset = 6, 8
		}
		block := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: ipHeader},
			{Code: unix.BPF_ALU | unix.BPF_RSH | unix.BPF_K, K: 4},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: version},
		}
		for word := range slices.Chunk(e.source.AsSlice(), 4) {
			block = append(block,
				unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: ipHeader + offset},
				unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: binary.BigEndian.Uint32(word)})
			offset += 4
		}
		// A comparison that fails skips the rest of its block, and the return after it.
		for i := 2; i < len(block); i += 2 {
			block[i].Jf = uint8(len(block) - i)
		}
		program = append(append(program, block...), unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: e.index})
	}
	return append(program, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: 0})
}

// attach sets a BPF program as a socket option.
func attach(fd, option int, program []unix.SockFilter) error {
	err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, option, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
	if err != nil {
		return fmt.Errorf("attach a socket filter: %w", err)
	}
	return nil
}
