package podcopy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// volumeDir returns the directory under root that holds this copy's volumes.
func (c Copy) volumeDir(root string) string {
	return filepath.Join(root, c.Name, fmt.Sprintf("%.12s", c.Digest))
}

// StaticPod returns the static pod, with hostPath volumes under root. It writes no file.
func (c Copy) StaticPod(root string) *corev1.Pod {
	pod := c.Pod.DeepCopy()
	for _, volume := range c.Volumes {
		pod.Spec.Volumes = append(pod.Spec.Volumes, hostDirectory(volume.Name, filepath.Join(c.volumeDir(root), volume.Name)))
	}
	return pod
}

// hostDirectory returns a hostPath volume of type Directory, so that the kubelet waits for a missing directory and mounts no empty one.
func hostDirectory(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectory)},
	}}
}

// WriteVolumes writes the volumes under root, unless they are there, and returns the static pod.
// The files keep their owners and modes, and directories of mode 0700 above them keep host users out.
// Nothing is synced, so root must be on a tmpfs.
func (c Copy) WriteVolumes(root string) (*corev1.Pod, error) {
	if _, err := os.Stat(c.volumeDir(root)); err != nil && len(c.Volumes) > 0 {
		if err := c.writeVolumeDir(root); err != nil {
			return nil, fmt.Errorf("write the volumes of checkpoint %s: %w", c.Name, err)
		}
	}
	return c.StaticPod(root), nil
}

// writeVolumeDir writes all volumes to a temporary directory and renames it, so that the kubelet never sees a part of them.
func (c Copy) writeVolumeDir(root string) error {
	parent := filepath.Dir(c.volumeDir(root))
	if err := errors.Join(fsutil.MkdirAll(root, 0o700), fsutil.MkdirAll(parent, 0o700)); err != nil {
		return err
	}
	pending, err := os.MkdirTemp(parent, ".pending-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(pending) }()
	for _, volume := range c.Volumes {
		for _, file := range volume.Files {
			name := filepath.Join(volume.Name, file.Path)
			if !filepath.IsLocal(name) {
				return fmt.Errorf("%s lies outside its volume", name)
			}
			if err := file.write(filepath.Join(pending, name)); err != nil {
				return err
			}
		}
	}
	return os.Rename(pending, c.volumeDir(root))
}

// write creates the file or directory at path, with its owner and mode.
func (f File) write(path string) (err error) {
	if f.Mode.IsDir() {
		err = os.Mkdir(path, 0o700)
	} else {
		err = os.WriteFile(path, f.Data, 0o600)
	}
	if err != nil {
		return err
	}
	// A change of owner may clear mode bits, so it comes first.
	return errors.Join(os.Chown(path, f.UID, f.GID), os.Chmod(path, f.Mode))
}

// RemoveUnusedVolumes removes everything under root except the volumes of the copies in keep.
// It must not run while volumes are being written.
func RemoveUnusedVolumes(root string, keep []Copy) error {
	volumeDirs, parents := map[string]bool{}, map[string]bool{}
	for _, c := range keep {
		volumeDirs[c.volumeDir(root)], parents[filepath.Dir(c.volumeDir(root))] = true, true
	}
	errs := []error{removeOthers(root, parents)}
	for parent := range parents {
		errs = append(errs, removeOthers(parent, volumeDirs))
	}
	return errors.Join(errs...)
}

// removeOthers removes the entries of dir whose paths are not in keep.
func removeOthers(dir string, keep map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !keep[path] {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
