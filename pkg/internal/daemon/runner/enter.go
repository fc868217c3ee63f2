package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/system/host"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
)

// These variables pass the container's open files to the process in the host's mount namespace.
const (
	enteredEnv     = "BOOTLET_ENTERED"
	imageFDEnv     = "BOOTLET_IMAGE_KUBELET_FD"
	terminationEnv = "BOOTLET_TERMINATION_FD"
)

// enterHost replaces this process with the host's bootlet, in the host's mount namespace.
// setns moves one thread; an exec from that thread takes the whole process along.
func enterHost() error {
	env := append(os.Environ(), enteredEnv+"=true")
	if fd, err := unix.Open("/dev/termination-log", unix.O_WRONLY, 0); err == nil {
		env = append(env, fmt.Sprintf("%s=%d", terminationEnv, fd))
	}
	if !fsutil.Exists("/pause") {
		fd, err := openImageKubelet()
		if err != nil {
			return err
		}
		env = append(env, fmt.Sprintf("%s=%d", imageFDEnv, fd))
	}

	runtime.LockOSThread()
	namespace, err := unix.Open("/proc/1/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(namespace, unix.CLONE_NEWNS))
	}
	if err != nil {
		return hint.Errorf("cannot enter the host's mount namespace: %w", err).Fix("the pod must be privileged, run as root and have hostPID")
	}
	return unix.Exec(host.Program(), os.Args, env)
}

// openImageKubelet opens the kubelet in the container's image, and returns a descriptor that survives an exec.
func openImageKubelet() (int, error) {
	places := []string{"/usr/local/bin/kubelet", "/usr/bin/kubelet", "/kubelet"}
	for _, path := range places {
		if fd, err := unix.Open(path, unix.O_RDONLY, 0); err == nil {
			return fd, nil
		}
	}
	return 0, fmt.Errorf("the pod's image is not pause, and has no kubelet at any of %v", places)
}

// inheritedFile returns the file that enterHost left open under this variable, or nil.
func inheritedFile(env string) *os.File {
	fd, err := strconv.Atoi(os.Getenv(env))
	if err != nil {
		return nil
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), env)
}
