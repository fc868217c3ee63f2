package systemd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	privateSocket = "/run/systemd/private"
	systemSocket  = "/run/dbus/system_bus_socket"
	// hostRoot is how a privileged pod in the host's PID namespace sees the host's files.
	hostRoot = "/proc/1/root"

	managerName = "org.freedesktop.systemd1"
	managerPath = "/org/freedesktop/systemd1"
)

// dialManager connects to systemd. It prefers the private socket, which only root may use, because that needs no dbus daemon.
func dialManager(ctx context.Context) (*dbus.Conn, error) {
	conn, privateErr := dial(ctx, privateSocket, pingManager)
	if privateErr == nil {
		return conn, nil
	}
	conn, err := dialSystemBus(ctx)
	if err != nil {
		return nil, fmt.Errorf("systemd does not answer: %w", errors.Join(privateErr, err))
	}
	return conn, nil
}

func dialSystemBus(ctx context.Context) (*dbus.Conn, error) {
	return dial(ctx, systemSocket, func(_ context.Context, conn *dbus.Conn) error { return conn.Hello() })
}

// dial connects to a D-Bus socket, authenticates, and calls greet. The connection is closed when ctx ends.
func dial(ctx context.Context, socket string, greet func(context.Context, *dbus.Conn) error) (*dbus.Conn, error) {
	if _, err := os.Stat(socket); err != nil {
		socket = hostRoot + socket
	}
	stream, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	conn, err := dbus.NewConn(stream, dbus.WithContext(ctx))
	if err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	if err = conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err == nil {
		err = greet(ctx, conn)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("%s: %w", socket, err)
	}
	return conn, nil
}

// pingManager pings systemd until it answers. A message that systemd reads together with the
// end of authentication can stay in its buffer until another one arrives.
func pingManager(ctx context.Context, conn *dbus.Conn) error {
	for timeout := 2 * time.Millisecond; ; timeout *= 2 {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := conn.Object(managerName, managerPath).CallWithContext(attempt, "org.freedesktop.DBus.Peer.Ping", 0).Err
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}
