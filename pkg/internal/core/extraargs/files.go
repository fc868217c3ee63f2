package extraargs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/util/strictyaml"
)

// pathsOf returns the paths in a flag's value that must come from the host, and whether the program writes there.
func pathsOf(name, value string) (paths []string, writes bool) {
	_, isList := listOf(name)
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

func (c Component) mountsByTarget() map[string]config.Volume {
	mounts := map[string]config.Volume{}
	for _, volume := range slices.Concat(c.OwnVolumes, c.ExtraVolumes) {
		mounts[volume.Target()] = volume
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

// checkVisible refuses a path that leads to no volume.
func (k checker) checkVisible(name, value string) error {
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
			return fmt.Errorf("%s is in the read-only volume at %s; choose one without readOnly", p, volume.Target())
		}
	}
	return nil
}

// maxPathLength is Linux's.
const maxPathLength = 4096

// volumeProblems refuses a mount over the program, which the images have in /usr/local/bin.
func (c Component) volumeProblems() []strictyaml.Problem {
	var problems []strictyaml.Problem
	for i, volume := range c.ExtraVolumes {
		if slices.Contains([]string{"/", "/usr", "/usr/local", "/usr/local/bin"}, volume.Target()) {
			problems = append(problems, strictyaml.Problem{
				Path:    fmt.Sprintf("%s.extraVolumes[%d]", c.Field, i),
				Message: fmt.Sprintf("a volume at %s hides %s itself; choose another mountPath", volume.Target(), c.Program),
			})
		}
	}
	return problems
}

// MissingFiles lists the files that the user's flags name and this host lacks.
// toBeInstalled reports the files that bootlet will put there itself. A file that cannot be looked at passes.
func (c Component) MissingFiles(toBeInstalled func(hostPath string) bool) []error {
	var problems []error
	mounts := c.mountsByTarget()
	for i, flag := range c.ExtraArgs {
		name := config.FlagName(flag)
		paths, writes := pathsOf(name, valueOf(flag))
		for _, p := range paths {
			volume, found := volumeOf(mounts, p)
			if !found || writes {
				continue
			}
			hostPath := path.Join(volume.HostPath, strings.TrimPrefix(path.Clean(p), volume.Target()))
			if err := checkFile(mounts, volume, hostPath); err != nil && !toBeInstalled(hostPath) {
				problems = append(problems, fmt.Errorf("%s: --%s: %w", c.pathOf(i), name, err))
			}
		}
	}
	return problems
}

func checkFile(mounts map[string]config.Volume, volume config.Volume, hostPath string) error {
	switch info, err := os.Stat(hostPath); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%s does not exist on this host; put it there, on every control-plane node", hostPath)
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory; name a file", hostPath)
	}
	// The runtime follows a link that is the volume itself. One inside the volume is followed in the pod.
	file, fileErr := filepath.EvalSymlinks(hostPath)
	root, rootErr := filepath.EvalSymlinks(volume.HostPath)
	_, mountedToo := volumeOf(mounts, file)
	if errors.Join(fileErr, rootErr) == nil && !strings.HasPrefix(file+"/", strings.TrimSuffix(root, "/")+"/") && !mountedToo {
		return fmt.Errorf("%s is a link to %s, which the pod cannot see; add that to extraVolumes, or copy the file", hostPath, file)
	}
	return nil
}
