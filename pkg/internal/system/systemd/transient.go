package systemd

import (
	"context"
	"errors"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// Transient is a service that has no file, and is forgotten when it ends.
type Transient struct {
	Unit, Description string
	Command           []string
	// ExecStopPost runs after Command has ended, for whatever reason.
	ExecStopPost []string
	// StopTimeout bounds that command.
	StopTimeout time.Duration
	// RunDir, below /run, is made for the service and removed after it.
	RunDir string
}

// Start starts the service and reports true, or reports false if one of that name exists already.
func (t Transient) Start(ctx context.Context) (started bool, err error) {
	properties := []sd.Property{
		sd.PropDescription(t.Description),
		execProperty("ExecStart", t.Command),
		execProperty("ExecStopPost", t.ExecStopPost),
		{Name: "TimeoutStopUSec", Value: dbus.MakeVariant(uint64(t.StopTimeout.Microseconds()))},
		{Name: "RuntimeDirectory", Value: dbus.MakeVariant([]string{strings.TrimPrefix(t.RunDir, "/run/")})},
		{Name: "SyslogIdentifier", Value: dbus.MakeVariant(strings.TrimSuffix(t.Unit, ".service"))},
		// Only Command gets SIGTERM. If a child got it first, Command would treat the child's exit as a failure.
		{Name: "KillMode", Value: dbus.MakeVariant("mixed")},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	err = runJob(ctx, "start", t.Unit, func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error) {
		return conn.StartTransientUnitContext(ctx, unit, mode, properties, result)
	})
	if reply, ok := errors.AsType[dbus.Error](err); ok && reply.Name == managerName+".UnitExists" {
		return false, nil
	}
	return err == nil, err
}

// execProperty returns an Exec property for argv, escaped so that systemd expands no variables in the arguments.
func execProperty(name string, argv []string) sd.Property {
	literal := []string{argv[0]}
	for _, arg := range argv[1:] {
		literal = append(literal, strings.ReplaceAll(arg, "$", "$$"))
	}
	return sd.Property{Name: name, Value: sd.PropExecStart(literal, false).Value}
}
