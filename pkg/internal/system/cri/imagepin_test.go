package cri

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	imagesapi "github.com/containerd/containerd/api/services/images/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// containerd holds the labels of each image record.
type containerd struct {
	imagesapi.UnimplementedImagesServer
	runtimeapi.UnimplementedImageServiceServer

	mu     sync.Mutex
	labels map[string]map[string]string
}

func (c *containerd) List(context.Context, *imagesapi.ListImagesRequest) (*imagesapi.ListImagesResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var list imagesapi.ListImagesResponse
	for name, labels := range c.labels {
		list.Images = append(list.Images, &imagesapi.Image{Name: name, Labels: maps.Clone(labels)})
	}
	return &list, nil
}

func (c *containerd) Update(_ context.Context, r *imagesapi.UpdateImageRequest) (*imagesapi.UpdateImageResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range r.GetUpdateMask().GetPaths() {
		key := strings.TrimPrefix(path, "labels.")
		c.labels[r.GetImage().GetName()][key] = r.GetImage().GetLabels()[key]
	}
	return &imagesapi.UpdateImageResponse{}, nil
}

func (c *containerd) ImageStatus(_ context.Context, r *runtimeapi.ImageStatusRequest) (*runtimeapi.ImageStatusResponse, error) {
	switch name := r.GetImage().GetImage(); name {
	case "unreadable":
		return nil, errors.New("try again")
	case "absent":
		return &runtimeapi.ImageStatusResponse{}, nil
	default:
		return &runtimeapi.ImageStatusResponse{Image: &runtimeapi.Image{Id: "id-" + name, RepoTags: []string{name}}}, nil
	}
}

func (c *containerd) pinned() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.labels)), func(name string) bool { return c.labels[name][pinLabel] != pinned })
}

func connect(t *testing.T, server *grpc.Server) *Client {
	t.Helper()
	listener := bufconn.Listen(1 << 16)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:runtime", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	client := &Client{Conn: conn, Images: runtimeapi.NewImageServiceClient(conn)}
	t.Cleanup(client.Close)
	return client
}

func TestSyncUnpinsOnlyItsOwnPinsAndNothingOnUnknown(t *testing.T) {
	runtime := &containerd{labels: map[string]map[string]string{"a": {}, "id-a": {}, "b": {}, "pause": {pinLabel: pinned}}}
	server := grpc.NewServer()
	imagesapi.RegisterImagesServer(server, runtime)
	runtimeapi.RegisterImageServiceServer(server, runtime)
	client := connect(t, server)
	for _, step := range []struct{ images, want string }{
		{"a pause absent", "a id-a pause"},
		{"b unreadable", "a b id-a pause"},
		{"b", "b pause"},
		{"", "pause"},
	} {
		err := SyncPins(t.Context(), client, strings.Fields(step.images))
		if got := strings.Join(runtime.pinned(), " "); got != step.want || (err != nil) != strings.Contains(step.images, "unreadable") {
			t.Errorf("%q leaves %q pinned, with error %v; want %q", step.images, got, err, step.want)
		}
	}
}

func TestAnotherRuntimeIsUnsupported(t *testing.T) {
	if err := SyncPins(t.Context(), connect(t, grpc.NewServer()), []string{"a"}); !IsPinUnsupported(err) {
		t.Errorf("got %v", err)
	}
}
