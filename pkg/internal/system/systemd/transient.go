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
	// Afterwards runs however Command ends, for at most Patience.
	Command, Afterwards []string
	Patience            time.Duration
	// RunDir, below /run, is made for the service and removed after it.
	RunDir string
}

// Start does nothing if a service of that name is there already.
func (t Transient) Start(ctx context.Context) (started bool, err error) {
	properties := []sd.Property{
		sd.PropDescription(t.Description),
		command("ExecStart", t.Command),
		command("ExecStopPost", t.Afterwards),
		{Name: "TimeoutStopUSec", Value: dbus.MakeVariant(uint64(t.Patience.Microseconds()))},
		{Name: "RuntimeDirectory", Value: dbus.MakeVariant([]string{strings.TrimPrefix(t.RunDir, "/run/")})},
		{Name: "SyslogIdentifier", Value: dbus.MakeVariant(strings.TrimSuffix(t.Unit, ".service"))},
		// Only Command is told to stop. It would take the end of a child that was told first for a failure.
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

// command keeps systemd from expanding variables in the arguments.
func command(name string, argv []string) sd.Property {
	literal := []string{argv[0]}
	for _, arg := range argv[1:] {
		literal = append(literal, strings.ReplaceAll(arg, "$", "$$"))
	}
	return sd.Property{Name: name, Value: sd.PropExecStart(literal, false).Value}
}
