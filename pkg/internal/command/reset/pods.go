package reset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

const (
	// stopGrace lets a workload flush to a volume that outlives the node.
	stopGrace   = 2 * time.Second
	listTimeout = 5 * time.Second
	podTimeout  = 30 * time.Second
	podsAtOnce  = 32
	// maxRemovalRounds bounds the passes over the runtime's pods. It takes several, since a kubelet starts pods until its own is removed.
	maxRemovalRounds = 4
)

// removePods removes the pods from each runtime, and kills the processes that are left. A runtime's failure is only a warning.
func (p Plan) removePods(ctx context.Context, warn warnFunc) error {
	for _, socket := range p.sockets {
		// Docker's containerd serves no CRI, and so has no pods.
		if err := removeAllPods(ctx, p.Path(socket), warn); err != nil && status.Code(err) != codes.Unimplemented {
			warn(fmt.Sprintf("the runtime at %s did not remove its pods: %v\n"+
				"their processes are killed; a new kubelet, or another reset, removes their records", socket, err))
		}
	}
	// Containers outlive a runtime that is down, and would keep their ports and write on.
	return p.killLeftovers(ctx)
}

// removeAllPods unpins bootlet's images and removes every Kubernetes pod from the runtime at socket.
func removeAllPods(ctx context.Context, socket string, warn warnFunc) error {
	client, err := cri.Dial(socket)
	if err != nil {
		return err
	}
	defer client.Close()
	pods, err := listPods(ctx, client)
	if err != nil {
		return err
	}
	if err := cri.SyncPins(ctx, client, nil); err != nil {
		warn(fmt.Sprintf("some images stay pinned: %v", err))
	}
	var failure error
	for round := 0; len(pods) > 0; round++ {
		if round == maxRemovalRounds {
			return errors.Join(fmt.Errorf("%d are left", len(pods)), failure)
		}
		var removing errgroup.Group
		removing.SetLimit(podsAtOnce)
		for _, pod := range pods {
			removing.Go(func() error { return removePod(ctx, client, pod) })
		}
		failure = removing.Wait()
		if pods, err = listPods(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// countPods returns the number of Kubernetes pods in a runtime, or 0 if it does not answer.
func countPods(ctx context.Context, socket string) int {
	client, err := cri.Dial(socket)
	if err != nil {
		return 0
	}
	defer client.Close()
	pods, _ := listPods(ctx, client)
	return len(pods)
}

// listPods lists the sandboxes that a kubelet made.
func listPods(ctx context.Context, client *cri.Client) ([]*runtimeapi.PodSandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := client.Runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	return slices.DeleteFunc(list.GetItems(), func(pod *runtimeapi.PodSandbox) bool {
		return pod.GetLabels()["io.kubernetes.pod.uid"] == ""
	}), err
}

// removePod stops a pod's containers with a short grace period, and removes its sandbox.
func removePod(ctx context.Context, client *cri.Client, pod *runtimeapi.PodSandbox) error {
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	// What is not stopped gently here is killed with its sandbox.
	inPod := &runtimeapi.ContainerFilter{PodSandboxId: pod.GetId()}
	list, _ := client.Runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: inPod})
	var stopping errgroup.Group
	for _, container := range list.GetContainers() {
		stopping.Go(func() error { return client.Stop(ctx, container.GetId(), stopGrace) })
	}
	_ = stopping.Wait()

	if err := client.RemoveSandbox(ctx, pod.GetId()); err != nil {
		return fmt.Errorf("pod %s/%s: %s", pod.GetMetadata().GetNamespace(), pod.GetMetadata().GetName(), status.Convert(err).Message())
	}
	return nil
}
