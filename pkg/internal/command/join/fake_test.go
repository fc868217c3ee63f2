package join

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

// emptyRuntime has no containers.
type emptyRuntime struct {
	runtimeapi.RuntimeServiceClient
}

func (emptyRuntime) ListContainers(context.Context, *runtimeapi.ListContainersRequest,
	...grpc.CallOption) (*runtimeapi.ListContainersResponse, error) {
	return &runtimeapi.ListContainersResponse{}, nil
}

// fakeEtcd takes learners, and never promotes one.
type fakeEtcd struct {
	members []etcd.Member
	// down fails each listing.
	down bool
	// promoting is called when a learner is to be promoted.
	promoting func()
}

func memberAt(id uint64, name, address string) etcd.Member {
	return etcd.Member{ID: id, Name: name, PeerURLs: []string{"https://" + address + ":2380"}}
}

func (e *fakeEtcd) Members(context.Context) ([]etcd.Member, error) {
	if e.down {
		return nil, errors.New("etcd is down")
	}
	return slices.Clone(e.members), nil
}

func (*fakeEtcd) Healthy(context.Context, etcd.Member) bool { return true }

func (e *fakeEtcd) AddLearner(ctx context.Context, address string) ([]etcd.Member, error) {
	learner := memberAt(uint64(len(e.members)+1), "", address)
	learner.Learner = true
	e.members = append(e.members, learner)
	return e.Members(ctx)
}

func (e *fakeEtcd) Promote(context.Context, uint64) error {
	e.promoting()
	return errors.New("the learner has not caught up")
}

func (e *fakeEtcd) Remove(_ context.Context, id uint64) error {
	e.members = slices.DeleteFunc(e.members, func(m etcd.Member) bool { return m.ID == id })
	return nil
}

// inStep calls do as a step of a command.
func inStep(ctx context.Context, do func(context.Context, *ui.Step) error) error {
	return do(ctx, ui.SilentStep())
}
