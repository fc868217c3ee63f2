package reuseport

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// inode identifies a socket, as /proc prints it.
type inode string

// portSockets are the server-side sockets of one port.
type portSockets struct {
	listening []inode
	// accepted holds the Prober's connections by their source port, once some process has accepted them.
	accepted map[uint16]inode
}

// tableScope says how much of a kernel's socket table to read.
type tableScope bool

const (
	// onlyListeners is far cheaper. A table has them first, and for the rest the kernel walks a hash table of megabytes.
	onlyListeners tableScope = true
	wholeTable    tableScope = false
)

// readPortSockets reads the sockets of a local port from the kernel's IPv4 and IPv6 tables.
func readPortSockets(port uint16, scope tableScope) (portSockets, error) {
	sockets := portSockets{accepted: map[uint16]inode{}}
	err := sockets.read("/proc/net/tcp", port, scope)
	if err6 := sockets.read("/proc/net/tcp6", port, scope); !errors.Is(err6, fs.ErrNotExist) {
		err = errors.Join(err, err6)
	}
	return sockets, err
}

// read adds a port's sockets from one table. It skips other ports' lines without parsing them, because a busy host has
// tens of thousands, and one Check may read the table dozens of times. procfs would parse and keep every line.
func (s *portSockets) read(table string, port uint16, scope tableScope) error {
	const (
		localField, remoteField, stateField, inodeField = 1, 2, 3, 9
		stateListen                                     = "0A"
		longestLine                                     = 256
	)
	file, err := os.Open(table)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	local := fmt.Sprintf(":%04X", port)
	// An IPv4 client of a dual-stack listener has an IPv6 address that ends the same way.
	source := fmt.Sprintf("%08X", binary.NativeEndian.Uint32(probeSource().AsSlice()))
	lines := bufio.NewScanner(file)
	if scope == onlyListeners {
		// The kernel goes on through the table until it has filled the buffer.
		lines.Buffer(make([]byte, longestLine), bufio.MaxScanTokenSize)
	}
	for lines.Scan(); lines.Scan(); { // the first line is the heading
		if scope == onlyListeners && !bytes.Contains(lines.Bytes(), []byte(" "+stateListen+" ")) {
			break
		}
		if !bytes.Contains(lines.Bytes(), []byte(local)) {
			continue
		}
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeField || !strings.HasSuffix(fields[localField], local) || fields[inodeField] == "0" {
			continue
		}
		remoteIP, remotePort, _ := strings.Cut(fields[remoteField], ":")
		if fields[stateField] == stateListen {
			s.listening = append(s.listening, inode(fields[inodeField]))
		} else if from, err := strconv.ParseUint(remotePort, 16, 16); err == nil && strings.HasSuffix(remoteIP, source) {
			s.accepted[uint16(from)] = inode(fields[inodeField])
		}
	}
	return lines.Err()
}

// processTree is a process, followed by its descendants.
type processTree []int

// processTreeOf returns pid and its descendants.
func processTreeOf(pid int) processTree {
	children := map[int][]int{}
	processes, _ := procfs.AllProcs() // without /proc, the sockets method fails
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], process.PID)
		}
	}
	members := processTree{pid}
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
		delete(children, members[i])
	}
	return members
}

// sockets returns the sockets that the processes have open. It ignores descendants that are gone.
func (f processTree) sockets() (map[inode]bool, error) {
	held := map[inode]bool{}
	for i, pid := range f {
		var targets []string
		process, err := procfs.NewProc(pid)
		if err == nil {
			targets, err = process.FileDescriptorTargets()
		}
		if i == 0 && errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("process %d is gone", pid)
		} else if i == 0 && err != nil {
			return nil, err
		}
		for _, target := range targets {
			if number, ok := strings.CutPrefix(target, "socket:["); ok {
				held[inode(strings.TrimSuffix(number, "]"))] = true
			}
		}
	}
	return held, nil
}
