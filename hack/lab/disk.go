package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	fsIocShutdown  = 0x8004587D
	shutdownNoSync = 2 // EXT4_GOING_FLAGS_NOLOGFLUSH
)

// dropUnsynced stops the filesystem at mountPoint as a power cut would.
// On any filesystem but the node's this would stop the machine's own disk, so
// it first checks that the very descriptor it uses is backed by image.
func dropUnsynced(mountPoint, image string) error {
	dir, err := os.Open(mountPoint)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := checkBackedBy(dir, image); err != nil {
		return err
	}
	return unix.IoctlSetPointerInt(int(dir.Fd()), fsIocShutdown, shutdownNoSync)
}

func checkBackedBy(dir *os.File, image string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(dir.Fd()), &stat); err != nil {
		return err
	}
	device := fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	if file := backingFile(device); file == "" || file != image {
		return fmt.Errorf("%s is not a mount of %s", dir.Name(), image)
	}
	return nil
}

// backingFile is empty unless the sysfs directory is an attached loop device's.
func backingFile(device string) string {
	file, _ := os.ReadFile(filepath.Join(device, "loop", "backing_file"))
	return strings.TrimSuffix(string(file), "\n")
}

// waitDetached waits for the kernel to let go of the node's disk. A mount made
// earlier would be handed the old, stopped filesystem.
func (n *Node) waitDetached(ctx context.Context) error {
	return Poll(ctx, "the node's disk to detach", time.Minute, func(context.Context) error {
		devices, err := filepath.Glob("/sys/block/loop*")
		for _, device := range devices {
			if backingFile(device) == n.path(diskFile) {
				return fmt.Errorf("%s is in use", filepath.Base(device))
			}
		}
		return err
	})
}
