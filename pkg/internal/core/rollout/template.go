package rollout

import (
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/api/versions"
)

// PinVersion sets the kubelet version of a DaemonSet, and replaces its checksums, which are by architecture. An image that contains
// its own kubelet is replaced by pauseImage. A pause image stays, whatever its registry.
func PinVersion(set *appsv1.DaemonSet, pauseImage, version string, checksums map[string]string) {
	container := KubeletContainer(&set.Spec.Template.Spec)
	if !IsPauseImage(container.Image) {
		container.Image = pauseImage
	}
	version = versions.TrimV(version)
	pins := []corev1.EnvVar{{Name: nodestate.VersionEnv, Value: version}}
	for _, arch := range slices.Sorted(maps.Keys(checksums)) {
		pins = append(pins, corev1.EnvVar{Name: ChecksumVariable(arch), Value: checksums[arch]})
	}
	isPin := func(v corev1.EnvVar) bool {
		return v.Name == nodestate.VersionEnv || strings.HasPrefix(v.Name, nodestate.SHA256EnvPrefix)
	}
	// The variables keep their position, so that pinning the same version again does not change the template.
	place := slices.IndexFunc(container.Env, isPin)
	if place < 0 {
		place = len(container.Env)
	}
	container.Env = slices.Insert(slices.DeleteFunc(container.Env, isPin), place, pins...)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, ChangeCause, "bootlet upgrade "+version)
}

// ChangeCause is the annotation that `kubectl rollout history` shows.
const ChangeCause = "kubernetes.io/change-cause"

// KubeletContainer returns the container named kubelet, or else the first.
func KubeletContainer(spec *corev1.PodSpec) *corev1.Container {
	return &spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == names.Kubelet }))]
}

// IsPauseImage reports whether an image is a pause image by its name. Any other image is expected to contain a kubelet.
func IsPauseImage(image string) bool { return strings.HasPrefix(path.Base(image), "pause") }

// EnvValue returns the literal value of a container's environment variable, or "".
func EnvValue(container *corev1.Container, name string) string {
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return container.Env[i].Value
	}
	return ""
}

// VersionOf returns the kubelet version that a DaemonSet pins. It is empty if the kubelet is the image's, or the node's own.
func VersionOf(set *appsv1.DaemonSet) string {
	container := KubeletContainer(&set.Spec.Template.Spec)
	if !IsPauseImage(container.Image) {
		return ""
	}
	return strings.TrimPrefix(EnvValue(container, nodestate.VersionEnv), "v")
}

// ChecksumVariable returns the name of the environment variable that holds the kubelet's SHA-256 for an architecture.
func ChecksumVariable(arch string) string { return nodestate.SHA256EnvPrefix + strings.ToUpper(arch) }
