// Package systemd drives the host's service manager.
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

// callTimeout outlasts systemd's own default for starting or stopping a unit.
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

// ActiveState is what `systemctl is-active` prints: "inactive" for a missing unit.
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

// Loaded reports whether systemd's idea of a unit is what the file at path and its drop-ins say now.
func Loaded(ctx context.Context, unit, path string) (loaded bool, err error) {
	err = withManager(ctx, "ask about "+unit, func(ctx context.Context, conn *sd.Conn) error {
		properties, err := conn.GetUnitPropertiesContext(ctx, unit)
		outdated, _ := properties["NeedDaemonReload"].(bool)
		loaded = properties["LoadState"] == "loaded" && properties["FragmentPath"] == path && !outdated
		return err
	})
	return loaded, err
}

type enqueue func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error)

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

func ignoreMissing(err error) error {
	missing := []string{managerName + ".NoSuchUnit", managerName + ".UnitMasked", "org.freedesktop.DBus.Error.FileNotFound"}
	if reply, ok := errors.AsType[dbus.Error](err); ok && slices.Contains(missing, reply.Name) {
		return nil
	}
	return err
}
