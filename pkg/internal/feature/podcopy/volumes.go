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

// renderedBy names the kubelet plugin that writes a volume's files, if one does.
func renderedBy(volume corev1.Volume) string {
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

// kindOf is the field that defines a volume in a manifest.
func kindOf(volume corev1.Volume) string {
	var fields map[string]json.RawMessage
	if encoded, err := json.Marshal(volume.VolumeSource); err != nil || json.Unmarshal(encoded, &fields) != nil || len(fields) == 0 {
		return "of an unknown kind"
	}
	return slices.Sorted(maps.Keys(fields))[0]
}

// usedVolumes leaves out those that no container names: the kubelet never sets them up.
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

// dataLink is the symlink that the kubelet points at each new version of a volume.
func dataLink(kubeletRoot string, pod *corev1.Pod, volume corev1.Volume) string {
	return filepath.Join(kubeletRoot, "pods", string(pod.UID), "volumes", "kubernetes.io~"+renderedBy(volume), volume.Name, "..data")
}

// Stamp is cheap, and changes when the kubelet updates a volume or restarts a container of pod.
func Stamp(pod *corev1.Pod, kubeletRoot string) string {
	parts := []string{string(pod.UID)}
	for _, volume := range pod.Spec.Volumes {
		if renderedBy(volume) != "" {
			version, _ := os.Readlink(dataLink(kubeletRoot, pod, volume)) // missing is a state too
			parts = append(parts, version)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		parts = append(parts, status.ContainerID)
	}
	return strings.Join(parts, " ")
}

func copyVolumes(pod *corev1.Pod, kubeletRoot string) ([]Volume, error) {
	var volumes []Volume
	room := int64(maxSize)
	for _, volume := range usedVolumes(pod) {
		if renderedBy(volume) == "" {
			continue
		}
		files, err := readCurrent(dataLink(kubeletRoot, pod, volume), func(dir string) ([]File, error) { return readTree(dir, room) })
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

// readCurrent reads one whole version. The kubelet removes a version only after it has moved the link.
func readCurrent(link string, read func(dir string) ([]File, error)) ([]File, error) {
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
				return tooLarge()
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
