package kubeletadmin

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/core/rollout"
)

// pauseImage is the image with which a DaemonSet's kubelet comes from its version.
func (s snapshot) pauseImage(set *appsv1.DaemonSet) (string, error) {
	image := rollout.KubeletContainer(&set.Spec.Template.Spec).Image
	if rollout.IsPauseImage(image) {
		return image, nil
	}
	if controller := s.set(names.Controller); controller != nil {
		return controller.Spec.Template.Spec.Containers[0].Image, nil
	}
	return "", fmt.Errorf("DaemonSet %s runs the image %s, and there is no DaemonSet %s to name the pause image\n"+
		"put that back with 'kubectl -n %s set image ds/%[1]s kubelet=IMAGE', and run this again", set.Name, image, names.Controller, names.Namespace)
}
