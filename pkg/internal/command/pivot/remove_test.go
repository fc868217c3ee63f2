package pivot

import (
	"context"
	"maps"
	"testing"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

// containerStates is the state of each pod's only container, by the pod's name, which is also the container's ID.
type containerStates map[string]runtimeapi.ContainerState

type fakeRuntime struct {
	runtimeapi.RuntimeServiceClient
	states containerStates
	// afterStop is the state in which a stop leaves a container.
	afterStop runtimeapi.ContainerState
}

func (r fakeRuntime) ListContainers(
	context.Context, *runtimeapi.ListContainersRequest, ...grpc.CallOption,
) (*runtimeapi.ListContainersResponse, error) {
	var containers []*runtimeapi.Container
	for pod, state := range r.states {
		containers = append(containers, &runtimeapi.Container{Id: pod, State: state, Labels: map[string]string{"io.kubernetes.pod.name": pod}})
	}
	return &runtimeapi.ListContainersResponse{Containers: containers}, nil
}

func (r fakeRuntime) StopContainer(
	_ context.Context, request *runtimeapi.StopContainerRequest, _ ...grpc.CallOption,
) (*runtimeapi.StopContainerResponse, error) {
	r.states[request.GetContainerId()] = r.afterStop
	return &runtimeapi.StopContainerResponse{}, nil
}

func (r fakeRuntime) RemoveContainer(
	_ context.Context, request *runtimeapi.RemoveContainerRequest, _ ...grpc.CallOption,
) (*runtimeapi.RemoveContainerResponse, error) {
	delete(r.states, request.GetContainerId())
	return &runtimeapi.RemoveContainerResponse{}, nil
}

func TestEndTemporaryContainers(t *testing.T) {
	const (
		temporary, own = "bootstrap-kube-scheduler-node", "kube-scheduler-x7k2p"
		created        = runtimeapi.ContainerState_CONTAINER_CREATED
		running        = runtimeapi.ContainerState_CONTAINER_RUNNING
		exited         = runtimeapi.ContainerState_CONTAINER_EXITED
	)
	for name, test := range map[string]struct {
		before, after containerStates
		afterStop     runtimeapi.ContainerState
		fails         bool
	}{
		"one that runs is stopped": {
			before: containerStates{temporary: running, own: running}, afterStop: exited,
			after: containerStates{temporary: exited, own: running},
		},
		"one that never started is removed": {
			before: containerStates{temporary: created, own: created},
			after:  containerStates{own: created},
		},
		"one that runs again is an error": {
			before: containerStates{temporary: running}, afterStop: running,
			after: containerStates{temporary: running}, fails: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runtime := fakeRuntime{states: test.before, afterStop: test.afterStop}
			var p Pivot
			p.Settings.Name, p.Runtime = "node", &cri.Client{Runtime: runtime}
			err := p.endTemporaryContainers(t.Context(), names.Scheduler)
			if (err != nil) != test.fails || !maps.Equal(runtime.states, test.after) {
				t.Errorf("got %v and error %v, want %v", runtime.states, err, test.after)
			}
		})
	}
}
