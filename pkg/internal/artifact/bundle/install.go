package bundle

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/download"
	"github.com/bootlet/bootlet/pkg/internal/artifact/imageload"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/system/cri"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

// Install puts the kubelet into this node's store, the images into its runtime, and the CNI plugins
// that it lacks into cniBinDir, unless that is empty. What is there already is left alone.
func (b *Bundle) Install(ctx context.Context, node nodestate.Node, runtimeSocket, cniBinDir string) error {
	if err := b.CheckArch(); err != nil {
		return err
	}
	runtime, err := cri.Dial(runtimeSocket)
	if err != nil {
		return err
	}
	defer runtime.Close()
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return b.StoreKubelet(store.New(node.StateDirs())) })
	tasks.Go(func() error { return b.installPlugins(cniBinDir) })
	tasks.Go(func() error { return b.loadImages(ctx, runtime) })
	return tasks.Wait()
}

// StoreKubelet adds the kubelet, of whatever architecture, and holds it there until a rollout has come for it.
func (b *Bundle) StoreKubelet(into store.Store) error {
	if _, err := into.Path(b.KubeletSHA256); err == nil {
		return into.Hold(b.KubeletSHA256)
	}
	return b.use(b.members[kubeletName], func(content io.Reader) error {
		if err := into.Hold(b.KubeletSHA256); err != nil {
			return err
		}
		_, err := into.Add(content, b.KubeletSHA256)
		return err
	})
}

func (b *Bundle) installPlugins(dir string) error {
	for _, plugin := range download.CNIPluginNames() {
		path := filepath.Join(dir, plugin)
		if _, err := os.Stat(path); err == nil || dir == "" {
			continue
		}
		if err := b.use(b.members[cniPrefix+plugin], func(content io.Reader) error { return fsutil.WriteFileFrom(path, content, 0o755) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) loadImages(ctx context.Context, runtime *cri.Client) error {
	for _, name := range b.Images {
		err := imageload.Load(ctx, runtime, name, b.contents[name], func(blob v1.Descriptor, use func(io.Reader) error) error {
			return b.use(b.members[blobPrefix+blob.Digest.Hex], use)
		})
		if err != nil {
			return fmt.Errorf("import %s: %w", name, err)
		}
	}
	return nil
}

func (b *Bundle) use(m member, use func(io.Reader) error) error {
	file, err := os.Open(b.Path)
	if err == nil {
		defer func() { _ = file.Close() }()
		err = use(m.checked(m.in(file)))
	}
	if err != nil {
		return fmt.Errorf("from bundle %s: %w", b.Path, err)
	}
	return nil
}
