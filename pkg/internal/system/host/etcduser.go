package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"

	"github.com/bootlet/bootlet/pkg/internal/util/linux"
)

// EtcdUser owns etcd's data directory.
const EtcdUser = "etcd"

// GiveToEtcdUser makes EtcdUser the owner of a directory, with mode 0700. It adds that system user if the host has none.
func GiveToEtcdUser(ctx context.Context, dir string) error {
	if _, err := user.Lookup(EtcdUser); err != nil {
		if _, err := linux.Run(exec.CommandContext(ctx, "systemd-sysusers", "--inline", "u "+EtcdUser+" - etcd")); err != nil {
			return fmt.Errorf("add the user %s: %w", EtcdUser, err)
		}
	}
	owner, ownerErr := user.Lookup(EtcdUser)
	info, infoErr := os.Stat(dir)
	if err := errors.Join(ownerErr, infoErr); err != nil {
		return err
	}
	uid, _ := strconv.Atoi(owner.Uid) // they are numbers on Linux
	gid, _ := strconv.Atoi(owner.Gid)
	if stat := info.Sys().(*syscall.Stat_t); int(stat.Uid) == uid && int(stat.Gid) == gid && info.Mode().Perm() == 0o700 {
		return nil
	}
	return errors.Join(os.Chmod(dir, 0o700), os.Chown(dir, uid, gid))
}
