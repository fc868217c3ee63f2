package extraargs

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/cmdline"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// pathsOf returns the paths in a flag's value that must come from the host, and whether the program writes there.
func pathsOf(name, value string) (paths []string, writes bool) {
	_, isList := listFlagOf(name)
	switch {
	case name == "audit-log-path" && value != "-", name == "wal-dir":
		paths, writes = []string{value}, true
	case name == "tls-sni-cert-key":
		pair, _, _ := strings.Cut(value, ":")
		paths = strings.Split(pair, ",")
	case name == "runtime-config", isList && isRemoval(name, value):
	case strings.HasSuffix(name, "file"), strings.HasSuffix(name, "config"), strings.Contains(name, "-filepath-"),
		name == "kubelet-certificate-authority", name == "kubelet-client-certificate", name == "kubelet-client-key":
		paths = []string{value}
	}
	// The container has its own devices, and the image the public authorities.
	paths = slices.DeleteFunc(paths, func(p string) bool {
		return p == "" || strings.HasPrefix(p, "/dev/") || p == "/etc/ssl/certs/ca-certificates.crt"
	})
	return paths, writes
}

// mountsByTarget returns bootlet's and the user's volumes by their mount paths.
func (c Component) mountsByTarget() map[string]config.Volume {
	mounts := map[string]config.Volume{}
	for _, volume := range slices.Concat(c.OwnVolumes, c.ExtraVolumes) {
		mounts[volume.ContainerPath()] = volume
	}
	return mounts
}

// volumeOf finds the innermost volume that holds a path of the pod.
func volumeOf(mounts map[string]config.Volume, name string) (volume config.Volume, found bool) {
	for dir := path.Clean(name); path.IsAbs(dir) && dir != "/" && !found; dir = path.Dir(dir) {
		volume, found = mounts[dir]
	}
	return volume, found
}

// checkPathsMounted refuses a path in a flag's value that is in no volume of the pod, or is written to in a read-only one.
func (k checker) checkPathsMounted(name, value string) error {
	paths, writes := pathsOf(name, value)
	for _, p := range paths {
		if !path.IsAbs(p) || len(p) > maxPathLength {
			return errors.New("give an absolute path")
		}
		switch volume, found := volumeOf(k.mounts, p); {
		case !found && writes:
			return fmt.Errorf("what it writes to %s would be lost with the container; add the directory to %s.extraVolumes", p, k.Field)
		case !found:
			return fmt.Errorf("the pod cannot see %s; add it or its directory to %s.extraVolumes", p, k.Field)
		case writes && volume.ReadOnly:
			return fmt.Errorf("%s is in the read-only volume at %s; choose one without readOnly", p, volume.ContainerPath())
		}
	}
	return nil
}

// maxPathLength is Linux's PATH_MAX.
const maxPathLength = 4096

// volumeProblems refuses a volume that would hide the program, which the images have in /usr/local/bin.
func (c Component) volumeProblems() []strictyaml.Problem {
	var problems []strictyaml.Problem
	for i, volume := range c.ExtraVolumes {
		if slices.Contains([]string{"/", "/usr", "/usr/local", "/usr/local/bin"}, volume.ContainerPath()) {
			problems = append(problems, strictyaml.Problem{
				Path:    fmt.Sprintf("%s.extraVolumes[%d]", c.Field, i),
				Message: fmt.Sprintf("a volume at %s hides %s itself; choose another mountPath", volume.ContainerPath(), c.Program),
			})
		}
	}
	return problems
}

// NamedFile is a file on the host that one of the user's flags tells the program to read.
type NamedFile struct {
	// Field is the flag's place in the Cluster file, and Flag its name.
	Field, Flag string
	// HostPath is the file, and VolumePath the host path of the volume that it is in.
	HostPath, VolumePath string
}

// NamedFiles lists the files that the user's flags name and the program reads.
func (c Component) NamedFiles() []NamedFile {
	var files []NamedFile
	mounts := c.mountsByTarget()
	for i, flag := range c.ExtraArgs {
		name := cmdline.FlagName(flag)
		paths, writes := pathsOf(name, valueOf(flag))
		for _, p := range paths {
			volume, found := volumeOf(mounts, p)
			if !found || writes {
				continue
			}
			hostPath := path.Join(volume.HostPath, strings.TrimPrefix(path.Clean(p), volume.ContainerPath()))
			files = append(files, NamedFile{Field: c.fieldPath(i), Flag: name, HostPath: hostPath, VolumePath: volume.HostPath})
		}
	}
	return files
}

// IsMounted reports whether a path in the pod lies in one of its volumes.
func (c Component) IsMounted(podPath string) bool {
	_, found := volumeOf(c.mountsByTarget(), podPath)
	return found
}
