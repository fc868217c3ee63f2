package systemd

import (
	"context"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

// Service is what systemd knows of one service.
type Service struct {
	// ActiveState is as `systemctl is-active` prints it, and FileState as `is-enabled` does.
	ActiveState, FileState string
	// File is empty for a missing unit. DropIns are those of the last reload.
	File    string
	DropIns []string
	// MainPID is 0 while no main process runs.
	MainPID int
	Started time.Time
	// Restarts counts the automatic restarts since the service was last started.
	Restarts int
	// Inherited is the environment that systemd gives every service.
	Inherited []string
}

// Describe returns a service's state, files and main process.
func Describe(ctx context.Context, unit string) (service Service, err error) {
	err = withManager(ctx, "ask about "+unit, func(ctx context.Context, conn *sd.Conn) error {
		properties, err := conn.GetAllPropertiesContext(ctx, unit)
		if err != nil {
			return err
		}
		service.ActiveState, _ = properties["ActiveState"].(string)
		service.FileState, _ = properties["UnitFileState"].(string)
		service.File, _ = properties["FragmentPath"].(string)
		service.DropIns, _ = properties["DropInPaths"].([]string)
		pid, _ := properties["MainPID"].(uint32)
		started, _ := properties["ExecMainStartTimestamp"].(uint64)
		service.MainPID = int(pid)
		service.Started = time.UnixMicro(int64(started))
		restarts, _ := properties["NRestarts"].(uint32)
		service.Restarts = int(restarts)
		// go-systemd gives the manager's properties only as text.
		bus, err := dialManager(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = bus.Close() }()
		return bus.Object(managerName, managerPath).StoreProperty(managerName+".Manager.Environment", &service.Inherited)
	})
	return service, err
}
