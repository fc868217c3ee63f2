package reset

import (
	"context"
	"fmt"

	"github.com/bootlet/bootlet/pkg/internal/system/containerd"
	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// installedPrograms describes, for the plan, what bootlet has installed outside its own directories.
func (p Plan) installedPrograms() (lines []string) {
	own := containerd.Installation{Node: p.Node}
	if own.OwnsData() {
		lines = append(lines, "the containerd and runc that bootlet installed, with all images in "+containerd.DataDir)
	} else if own.Exists() {
		lines = append(lines, "the containerd and runc that bootlet installed, but not "+containerd.DataDir+", which another may use")
	}
	if name := host.InstalledPackage(p.Node); name != "" {
		lines = append(lines, "the package "+name+", which bootlet installed, unless another package needs it")
	}
	return append(lines, host.ProgramLinks(p.Node)...)
}

// removePrograms removes what installedPrograms lists. The runtime's unit goes last, since it shows that the rest is bootlet's.
func (p Plan) removePrograms(ctx context.Context, warn warnFunc) error {
	for _, link := range host.ProgramLinks(p.Node) {
		if err := fsutil.Remove(p.Path(link)); err != nil {
			return err
		}
	}
	if name := host.InstalledPackage(p.Node); name != "" {
		if err := p.removePackage(ctx); err != nil {
			warn(fmt.Sprintf("the package %s stays: %v", name, err))
		}
	}
	own := containerd.Installation{Node: p.Node}
	if !own.Exists() {
		return nil
	}
	if err := p.stopRuntime(ctx); err != nil {
		return err
	}
	if own.OwnsData() {
		if err := p.removeRuntimeData(ctx, warn); err != nil {
			return err
		}
	}
	return p.removeRuntimeUnit(ctx)
}

// removeRuntimeData removes containerd's directories. The mark that they are bootlet's goes last.
func (p Plan) removeRuntimeData(ctx context.Context, warn warnFunc) error {
	if err := p.unmountBelow(containerd.RunDir); err != nil {
		return err
	}
	allButMarker := p.newRemover(func(string) {}) // the second pass meets the same mounts
	allButMarker.exclude(p.Path(containerd.DataMarker))
	if err := allButMarker.removeDirs(ctx, containerd.RunDir, containerd.DataDir); err != nil {
		return err
	}
	return p.newRemover(warn).removeDirs(ctx, containerd.RunDir, containerd.DataDir)
}
