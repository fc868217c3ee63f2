package cri

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	removalTimeout = 30 * time.Second
	removalPoll    = 100 * time.Millisecond
)

// Remove deletes a container that has ended, or that a stopped kubelet was starting.
func (c *Client) Remove(ctx context.Context, id string) error {
	return retryRemoval(ctx, fmt.Sprintf("container %.12s", id), func(ctx context.Context) error {
		_, err := c.Runtime.RemoveContainer(ctx, &runtimeapi.RemoveContainerRequest{ContainerId: id})
		return err
	})
}

func (c *Client) removePod(ctx context.Context, id string) error {
	return retryRemoval(ctx, fmt.Sprintf("sandbox %.12s", id), func(ctx context.Context) error { return c.RemoveSandbox(ctx, id) })
}

// retryRemoval retries remove while the runtime refuses it. A container's start continues after the process that
// requested it has died, and containerd removes neither the container nor its sandbox until the start is over.
func retryRemoval(ctx context.Context, what string, remove func(context.Context) error) error {
	retry := wait.Options{Interval: removalPoll, Timeout: removalTimeout}
	return retry.Until(ctx, "the runtime to remove "+what, func(ctx context.Context) error {
		err := remove(ctx)
		if status.Code(err) == codes.Unavailable {
			return wait.Permanent(err)
		}
		return err
	})
}

// RemoveSandbox makes one attempt to stop and remove a pod's sandbox, with its containers.
func (c *Client) RemoveSandbox(ctx context.Context, id string) error {
	_, err := c.Runtime.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: id})
	if err == nil {
		_, err = c.Runtime.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: id})
	}
	return err
}

// RemovePods stops and removes the sandboxes whose pod's name is chosen, with their containers.
func (c *Client) RemovePods(ctx context.Context, chosen func(name string) bool) error {
	list, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	for _, pod := range list.GetItems() {
		if chosen(pod.GetMetadata().GetName()) {
			err = errors.Join(err, c.removePod(ctx, pod.GetId()))
		}
	}
	return err
}
