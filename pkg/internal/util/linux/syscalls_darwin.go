package linux

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The flags of a mount, as statfs gives them.
const (
	MountReadOnly = unix.MNT_RDONLY
	MountNoExec   = unix.MNT_NOEXEC
)

// Only a node makes these calls, and no node runs macOS.

func SyncFilesystem(int) error               { return errors.ErrUnsupported }
func CreateUnnamed(string) (*os.File, error) { return nil, errors.ErrUnsupported }
func LinkUnnamed(*os.File, string) error     { return errors.ErrUnsupported }
func Uptime() (time.Duration, error)         { return 0, errors.ErrUnsupported }
func PeerPID(int) int32                      { return 0 }
func NewInotify() (int, error)               { return -1, errors.ErrUnsupported }
func WatchDir(int, string) error             { return errors.ErrUnsupported }
func Routes() ([]Route, error)               { return nil, errors.ErrUnsupported }
