package install

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// StopControlPlane ends the containers of the control plane, the controller and the kubelet pod, and with withEtcd those of etcd.
// Only etcd gets the time to end in order. An API server would spend it on clients that have none other.
func (h Host) StopControlPlane(ctx context.Context, withEtcd bool) error {
	own := append(names.ControlPlane(), names.Kubelet, names.Controller)
	containers, err := h.Runtime.Containers(ctx, names.Namespace)
	for _, c := range containers {
		if c.Running && slices.Contains(own, c.Name) {
			err = errors.Join(err, h.Runtime.Stop(ctx, c.ID, 0))
		}
	}
	return errors.Join(err, h.StopContainers(ctx, func(c cri.Container) bool {
		return withEtcd && c.Name == "etcd" && strings.HasPrefix(c.PodName, "etcd-")
	}))
}
