package cri

import (
	"context"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// sandboxTimeout outlasts a pull from a registry whose packets are dropped, so that the runtime's error names the image.
const sandboxTimeout = 2 * time.Minute

// CheckSandbox starts an empty pod and removes it. That is the one way to learn whether every runtime has its sandbox image.
// A runtime that has pods has shown that already, and its kubelet would end this one.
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
