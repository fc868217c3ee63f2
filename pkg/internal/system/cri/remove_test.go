package cri

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// busyRuntime has one sandbox with one container, and refuses to remove either until it is free.
type busyRuntime struct {
	runtimeapi.RuntimeServiceClient
	free    time.Time
	refusal error
	removed bool
}

func (r *busyRuntime) remove() error {
	if time.Now().Before(r.free) {
		return r.refusal
	}
	r.removed = true
	return nil
}

func (*busyRuntime) ListPodSandbox(
	context.Context, *runtimeapi.ListPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.ListPodSandboxResponse, error) {
	return &runtimeapi.ListPodSandboxResponse{Items: []*runtimeapi.PodSandbox{{Id: "job"}}}, nil
}

func (*busyRuntime) StopPodSandbox(
	context.Context, *runtimeapi.StopPodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.StopPodSandboxResponse, error) {
	return &runtimeapi.StopPodSandboxResponse{}, nil
}

func (r *busyRuntime) RemovePodSandbox(
	context.Context, *runtimeapi.RemovePodSandboxRequest, ...grpc.CallOption,
) (*runtimeapi.RemovePodSandboxResponse, error) {
	return &runtimeapi.RemovePodSandboxResponse{}, r.remove()
}

func (r *busyRuntime) RemoveContainer(
	context.Context, *runtimeapi.RemoveContainerRequest, ...grpc.CallOption,
) (*runtimeapi.RemoveContainerResponse, error) {
	return &runtimeapi.RemoveContainerResponse{}, r.remove()
}

func TestARemovalOutwaitsAStart(t *testing.T) {
	starting := status.Error(codes.Unknown, "container is in starting state, can't be removed")
	for removal, remove := range map[string]func(*Client, context.Context) error{
		"jobs":      (*Client).RemoveJobs,
		"container": func(c *Client, ctx context.Context) error { return c.Remove(ctx, "etcd") },
	} {
		for _, tc := range []struct {
			name      string
			busy      time.Duration
			refusal   error
			wantError string
		}{
			{name: "nothing is starting"},
			{name: "the start ends", busy: 10 * time.Second, refusal: starting},
			{name: "the start never ends", busy: time.Hour, refusal: starting, wantError: "starting state"},
			{name: "the runtime is away", busy: time.Second, refusal: status.Error(codes.Unavailable, "no socket"), wantError: "no socket"},
		} {
			t.Run(removal+"/"+tc.name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					runtime := &busyRuntime{free: time.Now().Add(tc.busy), refusal: tc.refusal}
					err := remove(&Client{Runtime: runtime}, t.Context())
					wantRemoved := tc.wantError == ""
					if runtime.removed != wantRemoved || (err == nil) != wantRemoved || err != nil && !strings.Contains(err.Error(), tc.wantError) {
						t.Errorf("removed: %t, error: %v; want %t, %q", runtime.removed, err, wantRemoved, tc.wantError)
					}
				})
			})
		}
	}
}
