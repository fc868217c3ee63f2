// Package podcopy turns a running DaemonSet pod into a static pod that needs no API,
// by copying what the kubelet has already rendered for it.
package podcopy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// maxSize is the size limit of a Copy as JSON.
const maxSize = 16 << 20

// Source is what this node knows of a running pod, apart from the Pod object.
type Source struct {
	KubeletRoot string
	// Containers are by name, with the init containers that the runtime still has.
	Containers map[string]Container
}

// Container is one of the pod's containers, as it runs.
type Container struct {
	cri.Details
	// Image, if not empty, is used instead of the spec's.
	Image string
}

// Copy is a self-contained copy of a pod, from which its checkpoint runs. It holds Secret values. Its JSON is
// stored on nodes and in backups.
type Copy struct {
	// Name is the DaemonSet's.
	Name string `json:"name"`
	// Digest changes with everything but tokens and the identity of the pod that was copied.
	Digest string `json:"digest"`
	// Health is the pod's names.HealthAnnotation, which Pod does not carry.
	Health string `json:"health,omitempty"`
	// Pod is the static pod, without the volumes that StaticPod adds for Volumes.
	Pod     *corev1.Pod `json:"pod"`
	Volumes []Volume    `json:"volumes,omitempty"`
}

// Check returns an error if a copy that was read from a file lacks a valid name, digest or pod.
func (c Copy) Check() error {
	_, err := hex.DecodeString(c.Digest)
	if err != nil || len(c.Digest) < 16 || len(validation.IsDNS1123Subdomain(c.Name)) > 0 || c.Pod == nil {
		return errors.New("lacks its name, digest or pod")
	}
	return nil
}

// FromPod copies a running DaemonSet pod, with its volumes and environment. For a pod that can never be copied, the
// error is one of Unsupportedf.
func FromPod(pod *corev1.Pod, src Source) (Copy, error) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "DaemonSet" {
		return Copy{}, Unsupportedf("it does not belong to a DaemonSet")
	}
	if err := checkSupported(owner.Name, pod); err != nil {
		return Copy{}, err
	}
	volumes, err := copyVolumes(pod, src.KubeletRoot)
	if err != nil {
		return Copy{}, err
	}
	c, err := buildCopy(owner.Name, pod, volumes, src.Containers)
	if err != nil {
		return Copy{}, err
	}
	anonymous, err := buildCopy(owner.Name, withoutIdentity(pod), volumesWithoutIdentity(pod, volumes), src.Containers)
	if err != nil {
		return Copy{}, err
	}
	if c.Digest, err = anonymous.hash(); err != nil {
		return Copy{}, err
	}
	if encoded, err := json.Marshal(c); err != nil {
		return Copy{}, err
	} else if len(encoded) > maxSize {
		return Copy{}, tooLargeError()
	}
	return c, nil
}

// checkSupported returns an error for each feature of the pod that a static pod cannot have without the API.
func checkSupported(name string, pod *corev1.Pod) error {
	var problems []error
	if len(validation.IsValidLabelValue(name)) > 0 {
		problems = append(problems, Unsupportedf("the DaemonSet's name does not fit in a label: use at most 63 characters"))
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		problems = append(problems, Unsupportedf("its resourceClaims cannot be prepared without the API"))
	}
	if class := pod.Spec.RuntimeClassName; class != nil && *class != "" {
		problems = append(problems, Unsupportedf("its RuntimeClass %q cannot be looked up without the API", *class))
	}
	for _, volume := range usedVolumes(pod) {
		if kubeletPluginOf(volume) == "" && volume.HostPath == nil && volume.EmptyDir == nil {
			problems = append(problems, Unsupportedf(
				"volume %q (%s) depends on more than this node: use hostPath, emptyDir, secret, configMap, projected or downwardAPI",
				volume.Name, volumeKind(volume)))
		}
	}
	return errors.Join(problems...)
}

// Images lists the images that the static pod needs.
func (c Copy) Images() []string {
	var images []string
	for _, container := range containersOf(c.Pod) {
		images = append(images, container.Image)
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// UsesHostPorts reports whether the static pod claims host ports, and so cannot run beside the
// real pod. A pod with names.HealthAnnotation shares its port.
func (c Copy) UsesHostPorts() bool {
	if c.Health != "" {
		return false
	}
	for _, container := range containersOf(c.Pod) {
		for _, port := range container.Ports {
			if c.Pod.Spec.HostNetwork || port.HostPort != 0 {
				return true
			}
		}
	}
	return false
}

func healthOf(pod *corev1.Pod) string { return pod.Annotations[names.HealthAnnotation] }

type unsupportedError struct{ error }

// Unsupportedf returns an error that says why a pod, as it is, can never be checkpointed.
func Unsupportedf(format string, args ...any) error {
	return unsupportedError{fmt.Errorf(format, args...)}
}

func tooLargeError() error {
	return Unsupportedf("its volumes and environment need more than the %d MiB that a checkpoint may take", maxSize>>20)
}

// IsUnsupported reports whether err says that the pod, as it is, can never be checkpointed.
func IsUnsupported(err error) bool { return errors.As(err, new(unsupportedError)) }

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
