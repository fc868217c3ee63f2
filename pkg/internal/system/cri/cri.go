// Package cri is a client of the container runtime. It lists, inspects and stops containers, pins images, and runs
// single containers without a kubelet.
package cri

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// queryTimeout bounds each query, so that a hung runtime does not hang the caller.
const queryTimeout = 5 * time.Second

// Client is a lazy connection to a runtime's socket.
type Client struct {
	Conn    *grpc.ClientConn
	Runtime runtimeapi.RuntimeServiceClient
	Images  runtimeapi.ImageServiceClient
}

// Dial returns a client for the runtime at socket. It does not wait for a connection: each call fails while the runtime is down.
func Dial(socket string) (*Client, error) {
	conn, err := grpc.NewClient("unix://"+strings.TrimPrefix(socket, "unix://"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.3, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: queryTimeout,
		}))
	if err != nil {
		return nil, fmt.Errorf("runtime socket %s: %w", socket, err)
	}
	return &Client{conn, runtimeapi.NewRuntimeServiceClient(conn), runtimeapi.NewImageServiceClient(conn)}, nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.Conn.Close() }

// Ping returns an error unless the runtime answers a CRI request.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := c.Runtime.Version(ctx, &runtimeapi.VersionRequest{})
	return err
}

// CheckReady returns an error unless the runtime says that it can run containers.
func (c *Client) CheckReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	reply, err := c.Runtime.Status(ctx, &runtimeapi.StatusRequest{})
	for _, condition := range reply.GetStatus().GetConditions() {
		if condition.GetType() == runtimeapi.RuntimeReady && !condition.GetStatus() {
			return fmt.Errorf("it is not ready: %s", condition.GetMessage())
		}
	}
	return err
}

// RunningContainers returns the IDs of the running containers of all pods.
func (c *Client) RunningContainers(ctx context.Context) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	running := &runtimeapi.ContainerStateValue{State: runtimeapi.ContainerState_CONTAINER_RUNNING}
	list, err := c.Runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{State: running}})
	for _, container := range list.GetContainers() {
		ids = append(ids, container.GetId())
	}
	return ids, err
}

// ImageStatus returns the runtime's record of an image, or nil if it does not have the image. The caller sets the timeout.
func (c *Client) ImageStatus(ctx context.Context, name string) (*runtimeapi.Image, error) {
	reply, err := c.Images.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}})
	if err != nil {
		return nil, fmt.Errorf("look up image %s: %w", name, err)
	}
	return reply.GetImage(), nil
}

// Container is one container, running or not.
type Container struct {
	ID, Name, SandboxID string
	// PodUID is a static pod's own UID, not its mirror's.
	PodName, PodUID string
	// Image is as the pod names it, and ImageRef as the runtime does.
	Image, ImageRef string
	Attempt         int
	Created         time.Time
	Running, Exited bool
	// Abandoned says that a kubelet created it and ended before starting it. It can stay for minutes.
	Abandoned bool
}

// abandonedAfter is the age at which a container that was created and not started counts as abandoned.
const abandonedAfter = 5 * time.Second

func isAbandoned(c *runtimeapi.Container) bool {
	return c.GetState() == runtimeapi.ContainerState_CONTAINER_CREATED && time.Since(time.Unix(0, c.GetCreatedAt())) >= abandonedAfter
}

// namespaceLabel is the label in which the kubelet gives a container's namespace.
const namespaceLabel = "io.kubernetes.pod.namespace"

// Containers lists the containers of one namespace's pods.
func (c *Client) Containers(ctx context.Context, namespace string) ([]Container, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	list, err := c.Runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{
		Filter: &runtimeapi.ContainerFilter{LabelSelector: map[string]string{namespaceLabel: namespace}},
	})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	containers := make([]Container, len(list.GetContainers()))
	for i, item := range list.GetContainers() {
		containers[i] = Container{
			ID: item.GetId(), Name: item.GetMetadata().GetName(), SandboxID: item.GetPodSandboxId(),
			PodName: item.GetLabels()["io.kubernetes.pod.name"], PodUID: item.GetLabels()["io.kubernetes.pod.uid"],
			Image: item.GetImage().GetUserSpecifiedImage(), ImageRef: item.GetImageRef(), Attempt: int(item.GetMetadata().GetAttempt()),
			Created: time.Unix(0, item.GetCreatedAt()),
			Running: item.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING,
			Exited:  item.GetState() == runtimeapi.ContainerState_CONTAINER_EXITED, Abandoned: isAbandoned(item),
		}
	}
	return containers, nil
}

// Details is what the runtime knows of one container's process.
type Details struct {
	PID      int
	UID, GID int
	// Args and Env may hold Secret values.
	Args, Env        []string
	ExitCode         int
	Message, LogPath string
	// Started is false if the container's process never ran.
	Started bool
}

// Inspect returns a container's Details. It reads the verbose status, which containerd and CRI-O give in the same shape.
func (c *Client) Inspect(ctx context.Context, id string) (Details, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	reply, err := c.Runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id, Verbose: true})
	if err != nil {
		return Details{}, fmt.Errorf("inspect container %.12s: %w", id, err)
	}
	var info struct {
		PID         int
		RuntimeSpec struct {
			Process struct {
				User      struct{ UID, GID int }
				Args, Env []string
			}
		}
	}
	if err := json.Unmarshal([]byte(reply.GetInfo()["info"]), &info); err != nil {
		return Details{}, fmt.Errorf("the runtime gives no details of container %.12s", id)
	}
	process, status := info.RuntimeSpec.Process, reply.GetStatus()
	return Details{
		PID: info.PID, UID: process.User.UID, GID: process.User.GID, Args: process.Args, Env: process.Env,
		ExitCode: int(status.GetExitCode()), Message: status.GetMessage(), LogPath: status.GetLogPath(),
		Started: status.GetStartedAt() != 0,
	}, nil
}

// Stop stops a container, and kills it if it has not exited after grace.
func (c *Client) Stop(ctx context.Context, id string, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, grace+queryTimeout)
	defer cancel()
	_, err := c.Runtime.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: id, Timeout: int64(grace.Seconds())})
	return err
}
