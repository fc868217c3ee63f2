package bundle

import (
	"io"
	"path"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// InstallRuntime writes the programs of the bundle's container runtime to binDir.
func (b *Bundle) InstallRuntime(binDir string) error {
	for _, name := range download.RuntimeProgramNames() {
		if err := b.writeProgram(runtimePrefix+name, filepath.Join(binDir, name)); err != nil {
			return err
		}
	}
	return nil
}

// InstallKubectl writes the bundle's kubectl to a file.
func (b *Bundle) InstallKubectl(file string) error { return b.writeProgram(kubectlName, file) }

// writeProgram writes one of the bundle's programs to a file.
func (b *Bundle) writeProgram(name, file string) error {
	m, found := b.members[name]
	if !found {
		return hint.Errorf("bundle %s does not hold %s", b.Path, path.Base(name)).Fix("make another with this bootlet")
	}
	return b.readMember(m, func(content io.Reader) error { return fsutil.WriteFileFrom(file, content, 0o755) })
}

// CheckHasRuntime returns an error unless the bundle holds a container runtime, in the versions that the cluster names, if any.
func (b *Bundle) CheckHasRuntime(wanted config.ContainerRuntime) error {
	const fix = "make one with this bootlet and the cluster's --config, or install containerd on the host"
	if b.Runtime == nil {
		return hint.Errorf("bundle %s holds no container runtime", b.Path).Fix(fix)
	} else if versions := wanted.Or(*b.Runtime); versions != *b.Runtime {
		return hint.Errorf("bundle %s holds %s, and the cluster asks for %s", b.Path, b.Runtime, versions).Fix(fix)
	}
	return nil
}
