package reuseport

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	// longestTurn bounds the wait for a server that lives and does not come up.
	longestTurn = 30 * time.Second
	// firstCalls is how long a server needs for its first calls to itself, once it serves.
	firstCalls = time.Second
	// justStarted is the age up to which a server that serves may still be making them.
	justStarted = 5 * time.Second
	turnPoll    = 50 * time.Millisecond
)

// TakeTurn is Steer for a process that is about to become a TLS server on address. Only one server
// at a time can be sure to reach itself, so it first waits for any other that is starting.
// The servers meet in dir. The turn lasts until this one serves or ends, also across an exec.
func TakeTurn(ctx context.Context, dir, address string) error {
	at, err := parseAddress(address)
	if err != nil {
		return err
	}
	queue, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = queue.Close() }()
	path := filepath.Join(dir, "turn")
	// After the timeout the server starts without the lock, which is better than no server.
	_ = wait.Options{Interval: turnPoll, Timeout: 2 * longestTurn}.Until(ctx, "the lock on "+dir, func(context.Context) error {
		return fsutil.TryLock(queue)
	})
	awaitTurn(ctx, path, at)
	return errors.Join(announce(path, at), Steer(address))
}

// announce leaves the listeners that were there before this server, in a file that stays locked while it lives.
func announce(path string, at netip.AddrPort) error {
	sockets, err := readPortSockets(at.Port())
	if err != nil {
		return err
	}
	content, err := json.Marshal(sockets.listening)
	if err != nil {
		return err
	}
	_ = os.Remove(path) // its writer may still hold it locked
	// The lock must survive the exec. An os.File would be closed by that, or earlier by the garbage collector.
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, content)
	return errors.Join(err, unix.Flock(fd, unix.LOCK_EX))
}

func awaitTurn(ctx context.Context, path string, at netip.AddrPort) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	var before []inode
	info, err := file.Stat()
	if err != nil || json.NewDecoder(file).Decode(&before) != nil {
		return
	}
	// A clock that was set back must not make the turn longer.
	age := max(0, time.Since(info.ModTime()))
	ctx, cancel := context.WithTimeout(ctx, longestTurn-age)
	defer cancel()
	for fresh := age < justStarted; ctx.Err() == nil; fresh = true {
		if fsutil.IsAbandoned(file) {
			return
		}
		sockets, _ := readPortSockets(at.Port())
		listens := slices.ContainsFunc(sockets.listening, func(socket inode) bool { return !slices.Contains(before, socket) })
		if listens && newestServes(ctx, at) {
			if fresh {
				time.Sleep(firstCalls)
			}
			return
		}
		time.Sleep(turnPoll)
	}
}

// newestServes calls from the servers' own address, which Steer has sent to the newest.
func newestServes(ctx context.Context, at netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, firstCalls/2)
	defer cancel()
	// Nothing is sent, and any certificate shows that it serves.
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(selfSource(at), at.Port()).String())
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
