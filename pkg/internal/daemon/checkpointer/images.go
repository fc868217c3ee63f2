package checkpointer

import (
	"context"
	"slices"
	"strings"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/feature/podcopy"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
)

const (
	// repinEvery finds an image that was removed by hand and pulled again.
	repinEvery   = 5 * time.Minute
	repinRetry   = 10 * time.Second
	imageTimeout = 5 * time.Second
)

// pins records the images that were last pinned, and when to pin them again.
type pins struct {
	images []string
	due    time.Time
}

// pinImages protects from garbage collection the images that a node needs to boot with no registry: pause, etcd,
// and those of every checkpoint.
func (c *checkpointer) pinImages(ctx context.Context, kept []podcopy.Copy) {
	images := []string{c.Settings.PauseImage}
	for _, s := range kept {
		images = append(images, s.Images()...)
	}
	for _, container := range c.containers {
		if container.PodName == "etcd-"+c.Settings.Name {
			images = append(images, container.ImageRef)
		}
	}
	slices.Sort(images)
	images = slices.Compact(images)
	if slices.Equal(images, c.pins.images) && time.Now().Before(c.pins.due) {
		return
	}
	c.pins = pins{images: images, due: time.Now().Add(repinEvery)}
	if err := cri.SyncPins(ctx, c.Runtime, images); err != nil {
		c.Log.Warn("the images of checkpoints may be collected", "error", err)
		if !cri.IsPinUnsupported(err) {
			c.pins.due = time.Now().Add(repinRetry)
		}
	}
}

// imageByDigest returns an image's name with its digest, so that a moved tag cannot change a checkpoint. It is
// empty where the runtime has no such name, as for some imported images. It prefers the repository as the pod
// spells it, since the kubelet pulls an image again for any other name.
func (c *checkpointer) imageByDigest(ctx context.Context, ref, spelled string) string {
	image, _ := c.lookUpImage(ctx, ref) // an image that is not known has no digests
	known := slices.Sorted(slices.Values(image.GetRepoDigests()))
	repository, _ := names.SplitImage(spelled)
	var respelled []string
	for _, name := range known {
		_, digest, _ := strings.Cut(name, "@")
		respelled = append(respelled, repository+"@"+digest)
	}
	for _, name := range append(respelled, known...) {
		if found, err := c.lookUpImage(ctx, name); err == nil && found.GetId() == image.GetId() {
			return name
		}
	}
	return ""
}

// lookUpImage returns nil for an image that the runtime does not have.
func (c *checkpointer) lookUpImage(ctx context.Context, name string) (*runtimeapi.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, imageTimeout)
	defer cancel()
	return c.Runtime.ImageStatus(ctx, name)
}
