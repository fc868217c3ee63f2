package reset

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// unmountBelow detaches every mount inside dirs. A mount on one of dirs itself is the user's, and stays.
func (m machine) unmountBelow(dirs ...string) error {
	var failures []error
	// A mount can hide others, so it takes rounds, for as long as each gets somewhere.
	for before := -1; ; {
		points, err := m.mountPointsBelow(dirs)
		if err != nil || len(points) == 0 {
			return err
		}
		if before >= 0 && len(points) >= before {
			return errors.Join(append(failures, fmt.Errorf("%s is still mounted: unmount it", points[0]))...)
		}
		before, failures = len(points), nil
		for _, point := range slices.Compact(slices.Sorted(slices.Values(points))) {
			if slices.ContainsFunc(points, func(outer string) bool { return isInside(point, outer) }) {
				continue // it goes with the outer one
			}
			if err := m.detach(point, points); err != nil {
				failures = append(failures, fmt.Errorf("unmount %s: %w", point, err))
			}
		}
	}
}

// detach unmounts point with the mounts inside it. others are all the mount points that are to go.
func (m machine) detach(point string, others []string) error {
	// The inner mounts of a recursive bind are peers of the host's own, which would be unmounted with them.
	if slices.ContainsFunc(others, func(inner string) bool { return isInside(inner, point) }) {
		if err := m.isolate(point); err != nil {
			return err
		}
	}
	return m.unmount(point)
}

func (m machine) mountPointsBelow(dirs []string) ([]string, error) {
	mounts, err := m.mounts()
	if err != nil {
		return nil, fmt.Errorf("list mounts: %w", err)
	}
	var points []string
	for _, dir := range dirs {
		dir, err := filepath.EvalSymlinks(m.Path(dir))
		for _, mount := range mounts {
			if err == nil && isInside(mount.Mountpoint, dir) {
				points = append(points, mount.Mountpoint)
			}
		}
	}
	return points, nil
}
