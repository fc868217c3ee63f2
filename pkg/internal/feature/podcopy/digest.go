package podcopy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func (c Copy) hash() (string, error) {
	sum := sha256.New()
	err := json.NewEncoder(sum).Encode(c)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// withoutIdentity returns pod without its name, its UID and the kubelet's annotations, which differ in its DaemonSet's next pod.
func withoutIdentity(pod *corev1.Pod) *corev1.Pod {
	anonymous := *pod
	anonymous.Name, anonymous.UID, anonymous.Annotations = "", "", maps.Clone(pod.Annotations)
	maps.DeleteFunc(anonymous.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, kubeletAnnotationPrefix) })
	return &anonymous
}

// volumesWithoutIdentity returns the volumes without ServiceAccount tokens and without the pod's name, UID and
// own annotations, so that those do not change the digest.
func volumesWithoutIdentity(pod *corev1.Pod, volumes []Volume) []Volume {
	stable := slices.Clone(volumes)
	for i, volume := range volumes {
		fields := fieldFiles(pod, volume.Name)
		stable[i].Files = slices.Clone(volume.Files)
		for j := range stable[i].Files {
			switch file := &stable[i].Files[j]; fields[file.Path] {
			case tokenField, "metadata.name", "metadata.uid":
				file.Data = nil
			case "metadata.annotations":
				lines := slices.DeleteFunc(bytes.Split(file.Data, []byte("\n")), func(line []byte) bool { return isInstanceAnnotation(string(line)) })
				file.Data = bytes.Join(lines, []byte("\n"))
			}
		}
	}
	return stable
}

// tokenField stands for a ServiceAccount token among the downward API's field paths.
const tokenField = "token"

// fieldFiles maps the files of a volume to the pod field that each one shows.
func fieldFiles(pod *corev1.Pod, name string) map[string]string {
	volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })]
	fields := map[string]string{}
	var items []corev1.DownwardAPIVolumeFile
	if volume.DownwardAPI != nil {
		items = volume.DownwardAPI.Items
	} else if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if source.ServiceAccountToken != nil {
				fields[path.Clean(source.ServiceAccountToken.Path)] = tokenField
			} else if source.DownwardAPI != nil {
				items = append(items, source.DownwardAPI.Items...)
			}
		}
	}
	for _, item := range items {
		if item.FieldRef != nil {
			fields[path.Clean(item.Path)] = item.FieldRef.FieldPath
		}
	}
	return fields
}
