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

// Pin makes a kubelet DaemonSet ask for a version, with those checksums by architecture and no others.
// An image that brings its own kubelet gives way to pauseImage. A pause image stays, wherever it is from.
func Pin(set *appsv1.DaemonSet, pauseImage, version string, checksums map[string]string) {
	container := KubeletContainer(&set.Spec.Template.Spec)
	if !IsPauseImage(container.Image) {
		container.Image = pauseImage
	}
	PinContainer(container, versions.TrimV(version), checksums)
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, ChangeCause, "bootlet upgrade "+versions.TrimV(version))
}

// ChangeCause is what `kubectl rollout history` shows.
const ChangeCause = "kubernetes.io/change-cause"

// KubeletContainer is the one named kubelet, or else the first.
func KubeletContainer(spec *corev1.PodSpec) *corev1.Container {
	return &spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == names.Kubelet }))]
}

func IsPauseImage(image string) bool { return strings.HasPrefix(path.Base(image), "pause") }

func EnvValue(container *corev1.Container, name string) string {
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return container.Env[i].Value
	}
	return ""
}

// VersionOf is empty where the kubelet is the image's, or the node's own.
func VersionOf(set *appsv1.DaemonSet) string {
	container := KubeletContainer(&set.Spec.Template.Spec)
	if !IsPauseImage(container.Image) {
		return ""
	}
	return strings.TrimPrefix(EnvValue(container, nodestate.VersionEnv), "v")
}

func ChecksumVariable(arch string) string { return nodestate.SHA256EnvPrefix + strings.ToUpper(arch) }

// PinContainer makes a container ask for that version, with those checksums by architecture and no others.
func PinContainer(container *corev1.Container, version string, checksums map[string]string) {
	pins := []corev1.EnvVar{{Name: nodestate.VersionEnv, Value: version}}
	for _, arch := range slices.Sorted(maps.Keys(checksums)) {
		pins = append(pins, corev1.EnvVar{Name: ChecksumVariable(arch), Value: checksums[arch]})
	}
	isPin := func(v corev1.EnvVar) bool {
		return v.Name == nodestate.VersionEnv || strings.HasPrefix(v.Name, nodestate.SHA256EnvPrefix)
	}
	// They keep their place, so that asking for the same again changes no template.
	place := slices.IndexFunc(container.Env, isPin)
	if place < 0 {
		place = len(container.Env)
	}
	container.Env = slices.Insert(slices.DeleteFunc(container.Env, isPin), place, pins...)
}
