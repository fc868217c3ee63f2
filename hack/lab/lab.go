// Package lab runs real nodes on one machine. A node is systemd and containerd
// in their own namespaces, on their own disk, on a network that leads nowhere.
//
// Everything that a lab starts outlives the process that asked for it, and is
// recorded in the state directory until Delete.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Lab is the machine's set of nodes, and the network and services they share.
type Lab struct {
	bin   string
	state string
}

// Open returns the lab whose programs and parts `make lab` has put in binDir.
func Open(binDir string) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab needs root: it makes namespaces, cgroups and loop devices")
	}
	bin, err := filepath.Abs(binDir)
	if err != nil {
		return nil, err
	}
	l := &Lab{bin: bin}
	for _, path := range []string{l.program("lab"), l.part("disk", diskFile)} {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%s is missing: run `make lab`", path)
		}
	}
	state, err := filepath.Abs(cmp.Or(os.Getenv("BOOTLET_LAB_STATE"), "/var/lib/bootlet-lab"))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(state, "nodes"), 0o700); err != nil {
		return nil, err
	}
	// The kernel names a loop device's file by its real path.
	l.state, err = filepath.EvalSymlinks(state)
	return l, err
}

func (l *Lab) program(name string) string { return filepath.Join(l.bin, name) }

func (l *Lab) part(elem ...string) string {
	return filepath.Join(l.bin, "parts", filepath.Join(elem...))
}

// partsNamed returns the paths of the built parts whose names begin with prefix.
func (l *Lab) partsNamed(prefix string) []string {
	paths, _ := filepath.Glob(l.part(prefix + "*")) // a bad pattern finds none
	return paths
}

// locked runs f while no other process adds or removes nodes and services.
func (l *Lab) locked(ctx context.Context, f func() error) error {
	dir, err := os.Open(l.state)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = Poll(ctx, "the lab's lock", 2*time.Minute, func(context.Context) error {
		return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	})
	if err != nil {
		return err
	}
	return f()
}
