package cri

import (
	"context"
	"slices"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
)

// HasStartingPods reports whether a container waits to be started, or any pod or container was made after since.
// It ignores probe pods, which are over when their result is known.
func (c *Client) HasStartingPods(ctx context.Context, since time.Time) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	pods, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	if err != nil {
		return false, err
	}
	containers, err := c.Runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{})
	if err != nil {
		return false, err
	}
	isNew := func(pod *runtimeapi.PodSandbox) bool {
		return pod.GetCreatedAt() > since.UnixNano() && pod.GetMetadata().GetNamespace() != names.ProbeNamespace
	}
	isStarting := func(container *runtimeapi.Container) bool {
		created := time.Unix(0, container.GetCreatedAt())
		waiting := container.GetState() == runtimeapi.ContainerState_CONTAINER_CREATED
		isProbe := container.GetLabels()[namespaceLabel] == names.ProbeNamespace
		return !isProbe && (created.After(since) || waiting && !isAbandoned(container))
	}
	return slices.ContainsFunc(pods.GetItems(), isNew) || slices.ContainsFunc(containers.GetContainers(), isStarting), nil
}

// Sandboxes returns the ID of each running sandbox, by its pod's UID.
func (c *Client) Sandboxes(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	ready := &runtimeapi.PodSandboxStateValue{State: runtimeapi.PodSandboxState_SANDBOX_READY}
	list, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{State: ready}})
	ids := map[string]string{}
	for _, sandbox := range list.GetItems() {
		ids[sandbox.GetMetadata().GetUid()] = sandbox.GetId()
	}
	return ids, err
}

// sandboxTimeout outlasts a pull from a registry whose packets are dropped, so that the runtime's error names the image.
const sandboxTimeout = 2 * time.Minute

// CheckSandbox verifies that the runtime has its sandbox image, by starting an empty pod and removing it. No other way works
// with every runtime. It does nothing if there are pods: they prove the same, and their kubelet would remove the test pod.
func (c *Client) CheckSandbox(ctx context.Context, systemdCgroups bool) error {
	ctx, cancel := context.WithTimeout(ctx, sandboxTimeout)
	defer cancel()
	pods, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	if err != nil || len(pods.GetItems()) > 0 {
		return err
	}
	sandbox, err := c.Runtime.RunPodSandbox(ctx, &runtimeapi.RunPodSandboxRequest{Config: Job{SystemdCgroups: systemdCgroups}.podConfig()})
	if err != nil {
		return err
	}
	return c.removePod(ctx, sandbox.GetPodSandboxId())
}
