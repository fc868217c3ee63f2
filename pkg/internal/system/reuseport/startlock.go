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
	// startTimeout bounds the wait for another server that is running but does not begin to serve.
	startTimeout = 30 * time.Second
	// firstCalls is how long a server needs for its first calls to itself, once it serves.
	firstCalls = time.Second
	// justStarted is the age up to which a server may still be making those calls.
	justStarted = 5 * time.Second
	startPoll   = 50 * time.Millisecond
)

// BeginServerStart waits until no other server is starting on address, records that this process is, and calls Steer. It is for a
// process that is about to exec a TLS server. Only the newest server's calls to itself reach it, so two must not start at once.
// The servers share dir. Others wait until this process serves or exits.
func BeginServerStart(ctx context.Context, dir, address string) error {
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
	_ = wait.Options{Interval: startPoll, Timeout: 2 * startTimeout}.Until(ctx, "the lock on "+dir, func(context.Context) error {
		return fsutil.TryLock(queue)
	})
	waitForOtherStart(ctx, path, at)
	return errors.Join(recordStart(path, at), Steer(address))
}

// recordStart records that this process is starting a server. It writes the port's present listeners to a file,
// and keeps that locked for as long as the process lives.
func recordStart(path string, at netip.AddrPort) error {
	sockets, err := readPortSockets(at.Port(), onlyListeners)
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

// waitForOtherStart waits until the server that wrote the file at path has exited, or serves and has made its first calls to itself.
func waitForOtherStart(ctx context.Context, path string, at netip.AddrPort) {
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
	ctx, cancel := context.WithTimeout(ctx, startTimeout-age)
	defer cancel()
	for fresh := age < justStarted; ctx.Err() == nil; fresh = true {
		if fsutil.IsAbandoned(file) {
			return
		}
		sockets, _ := readPortSockets(at.Port(), onlyListeners)
		listens := slices.ContainsFunc(sockets.listening, func(socket inode) bool { return !slices.Contains(before, socket) })
		if listens && newestServes(ctx, at) {
			if fresh {
				time.Sleep(firstCalls)
			}
			return
		}
		time.Sleep(startPoll)
	}
}

// newestServes reports whether the newest listener completes a TLS handshake. It dials from selfSource to reach that listener.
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
