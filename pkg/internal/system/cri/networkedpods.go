package cri

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"google.golang.org/grpc/status"
)

// StopNetworkedPods stops each pod that is not on the host's network, after giving its containers grace to end.
// The kubelet then starts it again, with its volumes, in a new sandbox.
func (c *Client) StopNetworkedPods(ctx context.Context, grace time.Duration) error {
	ready := &runtimeapi.PodSandboxStateValue{State: runtimeapi.PodSandboxState_SANDBOX_READY}
	pods, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{State: ready}})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var stopping errgroup.Group
	for _, pod := range pods.GetItems() {
		stopping.Go(func() error {
			if err := c.stopIfNetworked(ctx, pod.GetId(), grace); err != nil && status.Code(err) != codes.NotFound {
				return fmt.Errorf("stop pod %s/%s: %w", pod.GetMetadata().GetNamespace(), pod.GetMetadata().GetName(), err)
			}
			return nil
		})
	}
	return stopping.Wait()
}

func (c *Client) stopIfNetworked(ctx context.Context, id string, grace time.Duration) error {
	pod, err := c.Runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: id})
	if err != nil || pod.GetStatus().GetLinux().GetNamespaces().GetOptions().GetNetwork() == runtimeapi.NamespaceMode_NODE {
		return err
	}
	containers, err := c.Runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{PodSandboxId: id}})
	if err != nil {
		return err
	}
	var stopping sync.WaitGroup
	for _, container := range containers.GetContainers() {
		stopping.Go(func() { _ = c.Stop(ctx, container.GetId(), grace) }) // the end of the sandbox kills what is left
	}
	stopping.Wait()
	_, err = c.Runtime.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: id})
	return err
}
