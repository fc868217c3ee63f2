package cri

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/util/wait"
)

const (
	jobLabel = "bootlet.io/job"
	jobPoll  = 50 * time.Millisecond
	jobGrace = time.Minute
)

// Job is a container on the host's network that bootlet runs without a kubelet. A running kubelet would remove it.
type Job struct {
	// Name is that of its pod. It may be empty.
	Name    string
	Image   string
	Command []string
	Mounts  []*runtimeapi.Mount
	// LogDir is on the host. SystemdCgroups says which cgroup driver the runtime has.
	LogDir         string
	SystemdCgroups bool
}

func jobNamespaces() *runtimeapi.NamespaceOption {
	return &runtimeapi.NamespaceOption{Network: runtimeapi.NamespaceMode_NODE, Pid: runtimeapi.NamespaceMode_CONTAINER}
}

// podConfig describes a new pod for the job.
func (job Job) podConfig() *runtimeapi.PodSandboxConfig {
	pod := &runtimeapi.PodSandboxConfig{
		Metadata: &runtimeapi.PodSandboxMetadata{
			Name: cmp.Or(job.Name, "bootlet-job"), Namespace: "bootlet", Uid: strings.ToLower(rand.Text()),
		},
		Labels:       map[string]string{jobLabel: "true"},
		LogDirectory: job.LogDir,
		Linux: &runtimeapi.LinuxPodSandboxConfig{
			SecurityContext: &runtimeapi.LinuxSandboxSecurityContext{NamespaceOptions: jobNamespaces()},
		},
	}
	if job.SystemdCgroups {
		pod.Linux.CgroupParent = "system.slice"
	}
	return pod
}

// StartJob starts a Job in a new sandbox, and returns the container's ID. RemoveJobs removes both.
func (c *Client) StartJob(ctx context.Context, job Job) (string, error) {
	pod := job.podConfig()
	// Under SELinux, only this type may use the host's files.
	security := &runtimeapi.LinuxContainerSecurityContext{
		NamespaceOptions: jobNamespaces(), SelinuxOptions: &runtimeapi.SELinuxOption{Type: "spc_t"},
	}
	sandbox, err := c.Runtime.RunPodSandbox(ctx, &runtimeapi.RunPodSandboxRequest{Config: pod})
	if err != nil {
		return "", err
	}
	created, err := c.Runtime.CreateContainer(ctx, &runtimeapi.CreateContainerRequest{
		PodSandboxId: sandbox.GetPodSandboxId(), SandboxConfig: pod,
		Config: &runtimeapi.ContainerConfig{
			Metadata: &runtimeapi.ContainerMetadata{Name: "job"}, Image: &runtimeapi.ImageSpec{Image: job.Image},
			Command: job.Command, Mounts: job.Mounts, LogPath: pod.GetMetadata().GetUid() + ".log",
			Linux: &runtimeapi.LinuxContainerConfig{SecurityContext: security},
		},
	})
	if err != nil {
		return "", err
	}
	_, err = c.Runtime.StartContainer(ctx, &runtimeapi.StartContainerRequest{ContainerId: created.GetContainerId()})
	return created.GetContainerId(), err
}

// JobEnded reports whether a job's container has exited. If it has failed, the error holds its last log lines.
func (c *Client) JobEnded(ctx context.Context, id string) (ended bool, err error) {
	reply, err := c.Runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id})
	status := reply.GetStatus()
	if err != nil || status.GetState() != runtimeapi.ContainerState_CONTAINER_EXITED {
		return false, err
	}
	if status.GetExitCode() != 0 {
		lines := Details{LogPath: status.GetLogPath(), Message: status.GetMessage()}.LastLines(3)
		err = fmt.Errorf("it ended with status %d; last lines:\n  %s", status.GetExitCode(), strings.Join(lines, "\n  "))
	}
	return true, err
}

// WaitForJob waits until a job's container exits, and returns an error if it has failed.
func (c *Client) WaitForJob(ctx context.Context, id string) error {
	return wait.Until(ctx, "the container to exit", jobPoll, nil, func(ctx context.Context) error {
		ended, err := c.JobEnded(ctx, id)
		if err != nil {
			return wait.Permanent(err)
		} else if !ended {
			return errors.New("it is still running")
		}
		return nil
	})
}

// StopJob stops a job's container, with enough time for it to flush its data.
func (c *Client) StopJob(ctx context.Context, id string) error { return c.Stop(ctx, id, jobGrace) }

// RemoveJobs removes the sandboxes of all jobs, including those left by a bootlet that was killed.
func (c *Client) RemoveJobs(ctx context.Context) error {
	list, err := c.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{
		Filter: &runtimeapi.PodSandboxFilter{LabelSelector: map[string]string{jobLabel: "true"}},
	})
	for _, pod := range list.GetItems() {
		err = errors.Join(err, c.removePod(ctx, pod.GetId()))
	}
	return err
}
