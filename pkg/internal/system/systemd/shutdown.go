package systemd

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	"github.com/godbus/dbus/v5"
)

// Reboot asks for a clean reboot of the host, and returns once the request is accepted.
// It runs systemctl, which knows how its version of logind treats inhibitors, and what to do where there is no logind.
func Reboot(ctx context.Context) error {
	output, err := exec.CommandContext(ctx, "systemctl", "reboot").CombinedOutput()
	// The shutdown may kill systemctl before it exits.
	if err != nil && !ShuttingDown(ctx) {
		return fmt.Errorf("systemctl reboot: %w: %s", err, output)
	}
	return nil
}

// shutdownTimeout is short because a change of kubelets waits for the answer.
const shutdownTimeout = 200 * time.Millisecond

// ShuttingDown reports whether the host is shutting down. If systemd does not answer in time, it is false.
func ShuttingDown(ctx context.Context) bool {
	return anyTrue(ctx, shutdownTimeout, managerStopping, logindPreparing)
}

// managerStopping reports whether systemd is stopping the system.
func managerStopping(ctx context.Context) bool {
	conn, err := dialManager(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return managerProperty[string](ctx, conn, managerName, managerPath, "SystemState") == "stopping"
}

// logindPreparing reports whether logind is waiting for inhibitors before a shutdown.
// In a graceful node shutdown, the kubelet stops its pods during that wait.
func logindPreparing(ctx context.Context) bool {
	conn, err := dialSystemBus(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return managerProperty[bool](ctx, conn, "org.freedesktop.login1", "/org/freedesktop/login1", "PreparingForShutdown")
}

// managerProperty returns a property of a D-Bus service's Manager, or the zero value on any error. It never starts the service.
func managerProperty[T any](ctx context.Context, conn *dbus.Conn, service string, path dbus.ObjectPath, name string) T {
	var variant dbus.Variant
	_ = conn.Object(service, path).
		CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", dbus.FlagNoAutoStart, service+".Manager", name).
		Store(&variant)
	value, _ := variant.Value().(T)
	return value
}

// anyTrue runs the checks concurrently, and reports whether one of them returns true within timeout.
func anyTrue(ctx context.Context, timeout time.Duration, checks ...func(context.Context) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	results := make(chan bool, len(checks))
	for _, check := range checks {
		go func() { results <- check(ctx) }()
	}
	for range checks {
		select {
		case yes := <-results:
			if yes {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
	return false
}
