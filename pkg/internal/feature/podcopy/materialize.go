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

func (s Copy) tree(root string) string {
	return filepath.Join(root, s.Name, fmt.Sprintf("%.12s", s.Digest))
}

// StaticPod is the pod that Materialize returns. It touches no file.
func (s Copy) StaticPod(root string) *corev1.Pod {
	pod := s.Pod.DeepCopy()
	for _, volume := range s.Volumes {
		pod.Spec.Volumes = append(pod.Spec.Volumes, hostDirectory(volume.Name, filepath.Join(s.tree(root), volume.Name)))
	}
	return pod
}

// hostDirectory makes the kubelet wait for a missing directory, rather than mount an empty one.
func hostDirectory(name, path string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: path, Type: new(corev1.HostPathDirectory)},
	}}
}

// Materialize writes the volumes under root, unless they are there, and returns the static pod.
// The files keep their owners and modes, and directories of mode 0700 above them keep host users out.
// Nothing is synced, so root must be on a tmpfs.
func (s Copy) Materialize(root string) (*corev1.Pod, error) {
	if _, err := os.Stat(s.tree(root)); err != nil && len(s.Volumes) > 0 {
		if err := s.writeTree(root); err != nil {
			return nil, fmt.Errorf("write the volumes of checkpoint %s: %w", s.Name, err)
		}
	}
	return s.StaticPod(root), nil
}

func (s Copy) writeTree(root string) error {
	parent := filepath.Dir(s.tree(root))
	if err := errors.Join(fsutil.MkdirAll(root, 0o700), fsutil.MkdirAll(parent, 0o700)); err != nil {
		return err
	}
	pending, err := os.MkdirTemp(parent, ".pending-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(pending) }()
	for _, volume := range s.Volumes {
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
	return os.Rename(pending, s.tree(root))
}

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

// Clean removes everything under root but the trees of keep. It must not run beside Materialize.
func Clean(root string, keep []Copy) error {
	trees, parents := map[string]bool{}, map[string]bool{}
	for _, s := range keep {
		trees[s.tree(root)], parents[filepath.Dir(s.tree(root))] = true, true
	}
	errs := []error{removeOthers(root, parents)}
	for parent := range parents {
		errs = append(errs, removeOthers(parent, trees))
	}
	return errors.Join(errs...)
}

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
