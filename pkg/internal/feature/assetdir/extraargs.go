package assetdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/extraargs"
	"github.com/bootlet/bootlet/pkg/internal/core/manifest"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// CheckFiles refuses the user's flags that name a file which the pod could not read on this host, unless toBeInstalled accepts
// its path.
func CheckFiles(cluster config.Cluster, toBeInstalled func(hostPath string) bool) error {
	components, err := manifest.Components(cluster)
	problems := []error{err}
	for _, c := range components {
		for _, named := range c.NamedFiles() {
			if err := checkNamedFile(c, named); err != nil && !toBeInstalled(named.HostPath) {
				problems = append(problems, fmt.Errorf("%s: --%s: %w", named.Field, named.Flag, err))
			}
		}
	}
	return config.JoinProblems(problems)
}

// checkNamedFile refuses a file that is missing, is a directory, or links outside the pod's volumes. Other errors of stat are ignored.
func checkNamedFile(c extraargs.Component, named extraargs.NamedFile) error {
	hostPath := named.HostPath
	switch info, err := os.Stat(hostPath); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%s does not exist on this host; put it there, on every control-plane node", hostPath)
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory; name a file", hostPath)
	}
	// The runtime follows a link that is the volume itself. One inside the volume is followed in the pod.
	file, fileErr := filepath.EvalSymlinks(hostPath)
	root, rootErr := filepath.EvalSymlinks(named.VolumePath)
	if errors.Join(fileErr, rootErr) == nil && !strings.HasPrefix(file+"/", strings.TrimSuffix(root, "/")+"/") && !c.IsMounted(file) {
		return fmt.Errorf("%s is a link to %s, which the pod cannot see; add that to extraVolumes, or copy the file", hostPath, file)
	}
	return nil
}

// InstalledFrom returns a test for whether a start installs a host path from the asset directory dir, which need not be rendered yet.
func InstalledFrom(dir string, cluster config.Cluster) func(hostPath string) bool {
	return func(hostPath string) bool {
		below, inPKI := strings.CutPrefix(hostPath, nodestate.PKIDir+"/")
		return inPKI && fsutil.TargetExists(filepath.Join(dir, TLSDir, below)) || manifest.IsGenerated(cluster, hostPath)
	}
}
