package containerd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/system/systemd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// DataDir holds containerd's images and containers, and RunDir its sockets and mounts.
	DataDir = "/var/lib/containerd"
	RunDir  = "/run/containerd"
	// DataMarker shows that DataDir was empty when bootlet installed containerd.
	DataMarker = DataDir + "/.bootlet"
)

// Install makes a prepared build the host's containerd, and starts it unless it runs.
func (i Installation) Install(ctx context.Context, name string) error {
	if err := i.markEmptyData(); err != nil {
		return err
	}
	if name != i.Current() {
		// Stopping first means that a run which is killed cannot leave the old build running under the new one's name.
		if err := systemd.Stop(ctx, Unit); err != nil {
			return err
		}
		if err := fsutil.Symlink(name, i.Path(currentLink)); err != nil {
			return err
		}
	}
	if err := host.InstallUnit(ctx, Unit); err != nil {
		return err
	}
	return errors.Join(systemd.Start(ctx, Unit), host.LinkProgram(i.Node, currentLink+"/bin/ctr"), i.Keep())
}

func (i Installation) markEmptyData() error {
	entries, err := os.ReadDir(i.Path(DataDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != "lost+found" }) {
		return nil
	}
	return errors.Join(fsutil.MkdirAll(i.Path(DataDir), 0o711), fsutil.WriteFile(i.Path(DataMarker), nil, 0o600))
}

// OwnsData reports whether all of DataDir is of bootlet's containerd. It may not be once a package has brought another, as Docker's does.
func (i Installation) OwnsData() bool {
	return i.Exists() && i.Has(DataMarker) && !hasOtherUnit(i.Node)
}

// hasOtherUnit reports whether a package or an archive has installed a containerd unit. Bootlet's takes precedence over it.
func hasOtherUnit(node nodestate.Node) bool {
	return slices.ContainsFunc([]string{"/lib", "/usr/lib", "/usr/local/lib"}, func(dir string) bool {
		return node.Has(dir, "systemd/system", Unit)
	})
}

// RemoveUnit removes bootlet's unit, and starts any other that it has stood in for, since Docker may need that.
func (i Installation) RemoveUnit(ctx context.Context) error {
	if err := host.RemoveUnit(ctx, Unit); err != nil || !hasOtherUnit(i.Node) {
		return err
	}
	return errors.Join(systemd.Enable(ctx, Unit), systemd.Start(ctx, Unit))
}

// Stop stops containerd, and keeps it from starting at boot.
func Stop(ctx context.Context) error {
	return errors.Join(systemd.Disable(ctx, Unit), systemd.Stop(ctx, Unit), systemd.ResetFailed(ctx, Unit))
}

// IsMissing reports whether a host has no container runtime at all, running or not.
func IsMissing(node nodestate.Node, findProgram func(name string) (string, error)) bool {
	for _, program := range []string{"containerd", "crio", "dockerd", "cri-dockerd"} {
		if _, err := findProgram(program); err == nil {
			return false
		}
	}
	signs := append(host.RuntimeSockets(), "/etc/systemd/system/"+Unit)
	return !hasOtherUnit(node) && !slices.ContainsFunc(signs, func(path string) bool { return node.Has(path) })
}
