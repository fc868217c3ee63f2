package podcopy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// Volume is the content of a volume that the static pod gets as a hostPath.
type Volume struct {
	Name string `json:"name"`
	// Files lists each directory before its entries, beginning with ".".
	Files []File `json:"files"`
}

// File is a regular file or a directory.
type File struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	UID  int         `json:"uid"`
	GID  int         `json:"gid"`
	Data []byte      `json:"data,omitempty"`
}

// kubeletPluginOf returns the name of the kubelet plugin that writes a volume's files, or "" for other kinds of volume.
func kubeletPluginOf(volume corev1.Volume) string {
	switch {
	case volume.Secret != nil:
		return "secret"
	case volume.ConfigMap != nil:
		return "configmap"
	case volume.Projected != nil:
		return "projected"
	case volume.DownwardAPI != nil:
		return "downward-api"
	}
	return ""
}

// volumeKind returns the field that defines the volume in a manifest, such as "nfs".
func volumeKind(volume corev1.Volume) string {
	var fields map[string]json.RawMessage
	if encoded, err := json.Marshal(volume.VolumeSource); err != nil || json.Unmarshal(encoded, &fields) != nil || len(fields) == 0 {
		return "of an unknown kind"
	}
	return slices.Sorted(maps.Keys(fields))[0]
}

// usedVolumes returns the volumes that a container uses. The kubelet never sets up the others.
func usedVolumes(pod *corev1.Pod) []corev1.Volume {
	used := map[string]bool{}
	for _, container := range containersOf(pod) {
		for _, mount := range container.VolumeMounts {
			used[mount.Name] = true
		}
		for _, device := range container.VolumeDevices {
			used[device.Name] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(volume corev1.Volume) bool { return !used[volume.Name] })
}

// dataLink returns the path of the symlink that the kubelet points at each new version of a volume.
func dataLink(kubeletRoot string, pod *corev1.Pod, volume corev1.Volume) string {
	return filepath.Join(kubeletRoot, "pods", string(pod.UID), "volumes", "kubernetes.io~"+kubeletPluginOf(volume), volume.Name, "..data")
}

// Stamp returns a string that changes when the kubelet updates a volume or restarts a container of pod. It reads no content.
func Stamp(pod *corev1.Pod, kubeletRoot string) string {
	parts := []string{string(pod.UID)}
	for _, volume := range pod.Spec.Volumes {
		if kubeletPluginOf(volume) != "" {
			version, _ := os.Readlink(dataLink(kubeletRoot, pod, volume)) // missing is a state too
			parts = append(parts, version)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		parts = append(parts, status.ContainerID)
	}
	return strings.Join(parts, " ")
}

// copyVolumes reads the files of the pod's Secret, ConfigMap, projected and downward API volumes from the kubelet's directory.
func copyVolumes(pod *corev1.Pod, kubeletRoot string) ([]Volume, error) {
	var volumes []Volume
	room := int64(maxSize)
	for _, volume := range usedVolumes(pod) {
		if kubeletPluginOf(volume) == "" {
			continue
		}
		files, err := readCurrentVersion(dataLink(kubeletRoot, pod, volume), func(dir string) ([]File, error) { return readTree(dir, room) })
		if err != nil {
			return nil, fmt.Errorf("volume %q: %w", volume.Name, err)
		}
		for _, file := range files {
			room -= int64(len(file.Data))
		}
		volumes = append(volumes, Volume{Name: volume.Name, Files: withMountPoints(files, pod, volume.Name)})
	}
	return volumes, nil
}

// readCurrentVersion calls read on the directory that link points at, and again if the link has moved meanwhile. The
// result is consistent, since the kubelet removes a version only after it has moved the link.
func readCurrentVersion(link string, read func(dir string) ([]File, error)) ([]File, error) {
	for range 5 {
		version, err := os.Readlink(link)
		if err != nil {
			return nil, err
		}
		files, err := read(filepath.Join(filepath.Dir(link), filepath.Base(version)))
		if now, _ := os.Readlink(link); now == version {
			return files, err
		}
	}
	return nil, errors.New("it keeps changing")
}

// readTree reads all files and directories below dir. It fails if the files hold more than room bytes.
func readTree(dir string, room int64) ([]File, error) {
	var files []File
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Sys().(*syscall.Stat_t)
		file := File{Path: name, Mode: info.Mode(), UID: int(owner.Uid), GID: int(owner.Gid)}
		if !info.IsDir() {
			if !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a regular file", name)
			}
			if room -= info.Size(); room < 0 {
				return tooLargeError()
			}
			file.Data, err = fs.ReadFile(tree, name)
		}
		files = append(files, file)
		return err
	})
	return files, err
}

// withMountPoints adds directories for mounts nested in a volume, as the
// kubelet does beside ..data: a runtime cannot make them in a read-only mount.
func withMountPoints(files []File, pod *corev1.Pod, volume string) []File {
	var add func(dir string)
	add = func(dir string) {
		if !slices.ContainsFunc(files, func(file File) bool { return file.Path == dir }) {
			add(path.Dir(dir))
			files = append(files, File{Path: dir, Mode: fs.ModeDir | 0o755, UID: files[0].UID, GID: files[0].GID})
		}
	}
	for _, container := range containersOf(pod) {
		for _, outer := range container.VolumeMounts {
			for _, inner := range container.VolumeMounts {
				below, err := filepath.Rel(outer.MountPath, inner.MountPath)
				if outer.Name == volume && err == nil && filepath.IsLocal(below) {
					add(path.Join(outer.SubPath, below))
				}
			}
		}
	}
	return files
}
