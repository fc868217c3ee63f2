package linux

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// The flags of a mount, as statfs gives them.
const (
	MountReadOnly = unix.ST_RDONLY
	MountNoExec   = unix.ST_NOEXEC
)

const ownDescriptors = "/proc/self/fd/"

// SyncFilesystem flushes to disk the whole filesystem on which fd is open.
func SyncFilesystem(fd int) error { return unix.Syncfs(fd) }

// CreateUnnamed makes a file on dir's filesystem that has no name until LinkUnnamed gives it one.
// Until then it disappears if its process dies. Not every filesystem supports this.
func CreateUnnamed(dir string) (*os.File, error) {
	if _, err := os.Stat(ownDescriptors); err != nil {
		return nil, err
	}
	return os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
}

// LinkUnnamed gives a file from CreateUnnamed a name. It fails if path exists.
func LinkUnnamed(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint(ownDescriptors, file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// Uptime returns the time since boot. It counts time in suspend too, as the start times in /proc do.
func Uptime() (time.Duration, error) {
	var up unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	return time.Duration(up.Nano()), err
}

// PeerPID returns the pid of the process at the other end of a Unix socket, or 0.
func PeerPID(fd int) int32 {
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
		return peer.Pid
	}
	return 0
}

// NewInotify returns a non-blocking inotify descriptor.
func NewInotify() (int, error) { return unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) }

// WatchDir makes inotify readable whenever a file in dir is closed after writing, moved there, or deleted.
func WatchDir(inotify int, dir string) error {
	_, err := unix.InotifyAddWatch(inotify, dir, unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO|unix.IN_DELETE)
	return err
}

// Routes lists the host's unicast routes.
func Routes() ([]Route, error) {
	held, err := netlink.RouteList(nil, netlink.FAMILY_ALL)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, err
	}
	links, err := net.Interfaces()
	devices := map[int]string{}
	for _, link := range links {
		devices[link.Index] = link.Name
	}
	var routes []Route
	for _, r := range held {
		if r.Dst != nil && r.Type == unix.RTN_UNICAST {
			to, _ := netip.AddrFromSlice(r.Dst.IP)
			via, _ := netip.AddrFromSlice(r.Gw)
			bits, _ := r.Dst.Mask.Size()
			routes = append(routes, Route{netip.PrefixFrom(to.Unmap(), bits), via.Unmap(), devices[r.LinkIndex]})
		}
	}
	return routes, err
}
