package host

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/assets"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// AdoptedMark is the first file that an adoption writes, and the last that an eject removes.
	AdoptedMark = nodestate.InstallDir + "/adopted"
	// DropInPath is bootlet's drop-in for kubelet.service.
	DropInPath = unitDir + "/" + kubeletDropIn
)

// Origin says whether bootlet has set up a host itself, or has adopted it.
type Origin int

// The origins. An adoption or an eject that is half done counts as Adopted.
const (
	Untouched Origin = iota
	Own
	Adopted
)

// OriginOf returns whether bootlet has set up this host, adopted it, or neither. It checks several files, since any one may be lost.
func OriginOf(node nodestate.Node) Origin {
	settings, err := node.Settings()
	unit := node.Path(unitDir, nodestate.KubeletUnit)
	dropIn := node.Path(DropInPath)
	switch {
	case err == nil && settings.Adopted():
		return Adopted
	case err == nil, fsutil.Exists(unit) && !isForeignUnit(unit):
		return Own
	case node.Has(AdoptedMark), Adopting.isAt(dropIn), Ejecting.isAt(dropIn):
		return Adopted
	case !errors.Is(err, fs.ErrNotExist), node.Has(nodestate.Binary):
		return Own
	}
	return Untouched
}

// DropIn is one of the contents that bootlet's drop-in has on an adopted node.
type DropIn string

const (
	// Adopting makes kubelet.service run the system kubelet.
	Adopting DropIn = "adopted.conf"
	// Ejecting keeps only the command that stops a self-hosted kubelet.
	Ejecting DropIn = "ejecting.conf"
)

// HasDropIn reports whether bootlet's drop-in for kubelet.service exists. If that cannot be found out, it is true.
func HasDropIn() bool {
	_, err := os.Stat(DropInPath)
	return !errors.Is(err, fs.ErrNotExist)
}

// InPlace reports whether the drop-in has this content.
func (d DropIn) InPlace() bool { return d.isAt(DropInPath) }

func (d DropIn) isAt(path string) bool { return equalsUnitAsset(path, string(d)) }

// Install gives the drop-in this content. It restarts nothing.
func (d DropIn) Install(ctx context.Context) error {
	if err := writeUnit(DropInPath, string(d)); err != nil {
		return err
	}
	return systemd.Reload(ctx)
}

// RemoveDropIn removes bootlet's drop-in for kubelet.service. It restarts nothing.
func RemoveDropIn(ctx context.Context) error {
	if err := fsutil.Remove(DropInPath); err != nil {
		return err
	}
	_ = os.Remove(filepath.Dir(DropInPath)) // stays if it holds others' drop-ins
	return systemd.Reload(ctx)
}

// HasUnit reports whether one of bootlet's units is enabled, and has the content that this build would write.
func HasUnit(unit string) bool {
	return equalsUnitAsset(filepath.Join(unitDir, unit), unit) && fsutil.Exists(filepath.Join(wantsDir, unit))
}

// InstallUnit writes and enables one of bootlet's units. It starts nothing.
func InstallUnit(ctx context.Context, unit string) error {
	if err := writeUnit(filepath.Join(unitDir, unit), unit); err != nil {
		return err
	}
	if err := systemd.Enable(ctx, unit); err != nil {
		return err
	}
	return errors.Join(fsutil.SyncDir(wantsDir), systemd.Reload(ctx))
}

// RemoveUnit disables and removes one of bootlet's units, if it is there. It stops nothing.
func RemoveUnit(ctx context.Context, unit string) error {
	path := filepath.Join(unitDir, unit)
	if !fsutil.Exists(path) {
		return nil
	}
	if err := errors.Join(fsutil.Remove(filepath.Join(wantsDir, unit)), systemd.ResetFailed(ctx, unit)); err != nil {
		return err
	}
	return errors.Join(fsutil.Remove(path), systemd.Reload(ctx))
}

// IsSelfInstalled reports whether the installed bootlet is the one that is running.
func IsSelfInstalled() bool {
	running, err := fsutil.SHA256("/proc/self/exe")
	installed, _ := fsutil.SHA256(nodestate.Binary)
	return err == nil && running == installed
}

// writeUnit writes an embedded unit file to path.
func writeUnit(path, asset string) error {
	content, err := assets.Read("systemd/" + asset)
	if err != nil {
		return err
	}
	// The CIS Benchmark asks that only root can read the kubelet's unit.
	if asset == nodestate.KubeletUnit || asset == filepath.Base(kubeletDropIn) {
		return fsutil.WriteFile(path, content, 0o600)
	}
	return fsutil.WriteFile(path, content, 0o644)
}

// equalsUnitAsset reports whether the file at path equals an embedded unit file.
func equalsUnitAsset(path, asset string) bool {
	want, err := assets.Read("systemd/" + asset)
	content, _ := os.ReadFile(path)
	return err == nil && bytes.Equal(content, want)
}
