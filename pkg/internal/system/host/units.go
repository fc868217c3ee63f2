package host

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	unitDir       = "/etc/systemd/system"
	wantsDir      = unitDir + "/multi-user.target.wants"
	kubeletDropIn = nodestate.KubeletUnit + ".d/zz-bootlet.conf"
	// signature begins every file that bootlet writes among the host's own.
	signature = "# Written by bootlet."
	// replacedSuffix marks a unit file that was there before, and that systemd now ignores.
	replacedSuffix = ".before-bootlet"
)

// Units lists bootlet's units, in the order in which they are stopped.
func Units() []string {
	return []string{nodestate.AgentUnit, nodestate.KubeletUnit, nodestate.ProxyUnit}
}

func unitFiles() []string { return append(Units(), kubeletDropIn) }

// InstallUnits writes and enables the units. It starts nothing.
func InstallUnits(ctx context.Context) error {
	if err := writeUnits(unitDir); err != nil {
		return err
	}
	for _, unit := range Units() {
		if err := systemd.Enable(ctx, unit); err != nil {
			return err
		}
	}
	// systemd does not sync the links that it makes.
	if err := fsutil.SyncDir(wantsDir); err != nil {
		return err
	}
	// Asking systemd, not whether a file changed just now, also covers a run that was killed here.
	for _, unit := range Units() {
		loaded, err := systemd.Loaded(ctx, unit, filepath.Join(unitDir, unit))
		if err != nil {
			return err
		}
		if !loaded {
			return systemd.Reload(ctx)
		}
	}
	return nil
}

// RefreshUnits rewrites and enables a node's units with this build's content. An adopted node has its own set. It restarts nothing.
func RefreshUnits(ctx context.Context, node nodestate.Node) error {
	settings, err := node.Settings()
	if err != nil {
		return err
	}
	if !settings.Adopted() {
		return InstallUnits(ctx)
	}
	return errors.Join(Adopting.Install(ctx), InstallUnit(ctx, nodestate.AgentUnit))
}

// UnitText returns the content of a unit's file, or "" if that cannot be read.
func UnitText(unit string) string {
	content, _ := os.ReadFile(filepath.Join(unitDir, unit))
	return string(content)
}

// StopUnits stops the units, and keeps them from starting at boot.
func StopUnits(ctx context.Context) error {
	// A running trial would write the units again.
	if err := StopTrial(ctx); err != nil {
		return err
	}
	for _, unit := range Units() {
		if err := errors.Join(systemd.Disable(ctx, unit), systemd.Stop(ctx, unit)); err != nil {
			return err
		}
		if err := systemd.ResetFailed(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

// RemoveUnits stops and disables the units, removes their files, and puts back any that they replaced.
func RemoveUnits(ctx context.Context) error {
	if err := StopUnits(ctx); err != nil {
		return err
	}
	if err := removeUnits(unitDir); err != nil {
		return err
	}
	return systemd.Reload(ctx)
}

// writeUnits writes bootlet's unit files to dir. It first renames any file of the same name that is not bootlet's.
func writeUnits(dir string) error {
	for _, name := range unitFiles() {
		path := filepath.Join(dir, name)
		if isForeignUnit(path) {
			if err := os.Rename(path, path+replacedSuffix); err != nil {
				return err
			}
		}
		if err := writeUnit(path, filepath.Base(name)); err != nil {
			return err
		}
	}
	return nil
}

// removeUnits undoes writeUnits.
func removeUnits(dir string) error {
	for _, name := range unitFiles() {
		path := filepath.Join(dir, name)
		if isForeignUnit(path) {
			continue
		}
		if err := fsutil.Remove(path); err != nil {
			return err
		}
		if err := os.Rename(path+replacedSuffix, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	_ = os.Remove(filepath.Join(dir, filepath.Dir(kubeletDropIn))) // stays if it holds others' drop-ins
	return nil
}

// isForeignUnit reports whether path is a unit file, or a mask, that bootlet did not write.
func isForeignUnit(path string) bool {
	content, err := os.ReadFile(path)
	return err == nil && !bytes.HasPrefix(content, []byte(signature))
}

// IsOwnUnit reports whether bootlet has written a unit's file.
func IsOwnUnit(node nodestate.Node, unit string) bool {
	content, _ := os.ReadFile(node.Path(unitDir, unit))
	return bytes.HasPrefix(content, []byte(signature))
}

// EnableProxy starts the API proxy, now and at each boot.
func EnableProxy(ctx context.Context) error {
	if err := systemd.Enable(ctx, nodestate.ProxyUnit); err != nil {
		return err
	}
	if err := fsutil.SyncDir(wantsDir); err != nil {
		return err
	}
	return systemd.Start(ctx, nodestate.ProxyUnit)
}
