// Package systemd starts, stops and inspects the host's units over D-Bus, reads their logs, and reboots the host.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// callTimeout is longer than systemd's own default timeout for starting or stopping a unit.
const callTimeout = 2 * time.Minute

// Reload makes systemd read all unit files again.
func Reload(ctx context.Context) error {
	return withManager(ctx, "reload systemd", func(ctx context.Context, conn *sd.Conn) error {
		return conn.ReloadContext(ctx)
	})
}

// Enable makes a unit start at boot.
func Enable(ctx context.Context, unit string) error {
	return withManager(ctx, "enable "+unit, func(ctx context.Context, conn *sd.Conn) error {
		_, _, err := conn.EnableUnitFilesContext(ctx, []string{unit}, false, true)
		return err
	})
}

// Disable keeps a unit from starting at boot. A missing unit is no error.
func Disable(ctx context.Context, unit string) error {
	return ignoreMissing(withManager(ctx, "disable "+unit, func(ctx context.Context, conn *sd.Conn) error {
		_, err := conn.DisableUnitFilesContext(ctx, []string{unit}, false)
		return err
	}))
}

// Start starts a unit and waits for that job.
func Start(ctx context.Context, unit string) error {
	return runJob(ctx, "start", unit, (*sd.Conn).StartUnitContext)
}

// Restart stops a unit if it runs, starts it, and waits for that job.
func Restart(ctx context.Context, unit string) error {
	return runJob(ctx, "restart", unit, (*sd.Conn).RestartUnitContext)
}

// Stop stops a unit and waits for that job. A missing unit is no error.
func Stop(ctx context.Context, unit string) error {
	return ignoreMissing(runJob(ctx, "stop", unit, (*sd.Conn).StopUnitContext))
}

// ResetFailed makes systemd forget that a unit failed. A missing unit is no error.
func ResetFailed(ctx context.Context, unit string) error {
	return ignoreMissing(withManager(ctx, "reset "+unit, func(ctx context.Context, conn *sd.Conn) error {
		return conn.ResetFailedUnitContext(ctx, unit)
	}))
}

// ActiveState returns what `systemctl is-active` prints, which is "inactive" for a missing unit.
func ActiveState(ctx context.Context, unit string) (state string, err error) {
	err = withManager(ctx, "ask about "+unit, func(ctx context.Context, conn *sd.Conn) error {
		property, err := conn.GetUnitPropertyContext(ctx, unit, "ActiveState")
		if err != nil {
			return err
		}
		return property.Value.Store(&state)
	})
	return state, err
}

// Loaded reports whether systemd has loaded a unit from the file at path, and needs no reload for it.
func Loaded(ctx context.Context, unit, path string) (loaded bool, err error) {
	err = withManager(ctx, "ask about "+unit, func(ctx context.Context, conn *sd.Conn) error {
		properties, err := conn.GetUnitPropertiesContext(ctx, unit)
		outdated, _ := properties["NeedDaemonReload"].(bool)
		loaded = properties["LoadState"] == "loaded" && properties["FragmentPath"] == path && !outdated
		return err
	})
	return loaded, err
}

// enqueue is a method of sd.Conn that starts a job, such as StartUnitContext.
type enqueue func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

// runJob enqueues a job for a unit, and waits for its result.
func runJob(ctx context.Context, verb, unit string, job enqueue) error {
	return withManager(ctx, verb+" "+unit, func(ctx context.Context, conn *sd.Conn) error {
		done := make(chan string, 1)
		if _, err := job(conn, ctx, unit, "replace", done); err != nil {
			return err
		}
		select {
		case result := <-done:
			if result != "done" {
				return fmt.Errorf("the job's result is %q; see journalctl -u %s", result, unit)
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// withManager runs call on a new connection to systemd. Its errors begin with action.
func withManager(ctx context.Context, action string, call func(context.Context, *sd.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return dialManager(ctx) })
	if err == nil {
		defer conn.Close()
		err = call(ctx, conn)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}

// ignoreMissing returns nil if err says that the unit is missing or masked.
func ignoreMissing(err error) error {
	missing := []string{managerName + ".NoSuchUnit", managerName + ".UnitMasked", "org.freedesktop.DBus.Error.FileNotFound"}
	if reply, ok := errors.AsType[dbus.Error](err); ok && slices.Contains(missing, reply.Name) {
		return nil
	}
	return err
}
