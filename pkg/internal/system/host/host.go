// Package host installs what bootlet needs on a host: its binary, its systemd units and kernel settings.
// It also has the lock that lets only one bootlet change the host at a time.
package host

import (
	"fmt"
	"os/exec"
)

// FindProgram looks in PATH and then in the directories that `su` or `sudo` may leave out of it.
func FindProgram(name string) (string, error) {
	for _, dir := range []string{"", "/usr/local/sbin/", "/usr/local/bin/", "/usr/sbin/", "/sbin/"} {
		if path, err := exec.LookPath(dir + name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", name)
}

// RuntimeSockets lists where containerd, CRI-O and cri-dockerd listen by default, the preferred one first.
func RuntimeSockets() []string {
	return []string{"/run/containerd/containerd.sock", "/run/crio/crio.sock", "/run/cri-dockerd.sock"}
}
