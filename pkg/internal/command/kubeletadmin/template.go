package kubeletadmin

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
)

// changeCause is what `kubectl rollout history` shows.
const changeCause = "kubernetes.io/change-cause"

// containerOf is the one named kubelet, or else the first.
func containerOf(spec *corev1.PodSpec) *corev1.Container {
	return &spec.Containers[max(0, slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == names.Kubelet }))]
}

func isPause(image string) bool { return strings.HasPrefix(path.Base(image), "pause") }

func variable(container *corev1.Container, name string) string {
	if i := slices.IndexFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return container.Env[i].Value
	}
	return ""
}

// VersionOf is empty where the kubelet is the image's, or the node's own.
func VersionOf(set *appsv1.DaemonSet) string {
	container := containerOf(&set.Spec.Template.Spec)
	if !isPause(container.Image) {
		return ""
	}
	return strings.TrimPrefix(variable(container, nodestate.VersionEnv), "v")
}

func checksumVariable(arch string) string { return nodestate.SHA256EnvPrefix + strings.ToUpper(arch) }

// pin makes a container ask for that version, with those checksums by architecture and no others.
func pin(container *corev1.Container, version string, checksums map[string]string) {
	pins := []corev1.EnvVar{{Name: nodestate.VersionEnv, Value: version}}
	for _, arch := range slices.Sorted(maps.Keys(checksums)) {
		pins = append(pins, corev1.EnvVar{Name: checksumVariable(arch), Value: checksums[arch]})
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

// pauseImage is the image with which a DaemonSet's kubelet comes from its version.
func (s snapshot) pauseImage(set *appsv1.DaemonSet) (string, error) {
	image := containerOf(&set.Spec.Template.Spec).Image
	if isPause(image) {
		return image, nil
	}
	if controller := s.set(names.Controller); controller != nil {
		return controller.Spec.Template.Spec.Containers[0].Image, nil
	}
	return "", fmt.Errorf("DaemonSet %s runs the image %s, and there is no DaemonSet %s to name the pause image\n"+
		"put that back with 'kubectl -n %s set image ds/%[1]s kubelet=IMAGE', and run this again", set.Name, image, names.Controller, names.Namespace)
}
