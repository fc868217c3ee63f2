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
	"github.com/bootlet/bootlet/pkg/internal/util/hint"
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

// StoreKubelet adds the bundle's kubelet to a store, whatever its architecture, and protects it from pruning until a rollout uses it.
func (b *Bundle) StoreKubelet(into store.Store) error {
	if _, err := into.Path(b.KubeletSHA256); err == nil {
		return into.Hold(b.KubeletSHA256)
	}
	return b.readMember(b.members[kubeletName], func(content io.Reader) error {
		if err := into.Hold(b.KubeletSHA256); err != nil {
			return err
		}
		_, err := into.Add(content, b.KubeletSHA256)
		return err
	})
}

// installPlugins writes the CNI plugins that dir lacks. It does nothing if dir is empty.
func (b *Bundle) installPlugins(dir string) error {
	for _, plugin := range download.CNIPluginNames() {
		path := filepath.Join(dir, plugin)
		if _, err := os.Stat(path); err == nil || dir == "" {
			continue
		}
		if err := b.writeProgram(cniPrefix+plugin, path); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) loadImages(ctx context.Context, runtime *cri.Client) error {
	for _, name := range b.Images {
		err := imageload.Load(ctx, runtime, name, b.contents[name], func(blob v1.Descriptor, use func(io.Reader) error) error {
			return b.readMember(b.members[blobPrefix+blob.Digest.Hex], use)
		})
		if err != nil {
			return fmt.Errorf("import %s: %w", name, err)
		}
	}
	return nil
}

// readMember opens the bundle's file, and passes use a reader that verifies the member's content.
func (b *Bundle) readMember(m member, use func(io.Reader) error) error {
	file, err := os.Open(b.Path)
	if err == nil {
		defer func() { _ = file.Close() }()
		err = use(m.verifying(m.section(file)))
	}
	if err != nil {
		return fmt.Errorf("from bundle %s: %w", b.Path, err)
	}
	return nil
}

// Dir holds, by digest, the bundles that this node serves to other nodes or has fetched from them.
const Dir = nodestate.StateDir + "/bundles"

// StoreForPeers stores the bundle in Dir, from where a control-plane node's peer server serves it to other nodes.
func (b *Bundle) StoreForPeers(node nodestate.Node) error {
	if err := b.linkOrCopyInto(node.Path(Dir)); err != nil {
		return hint.Errorf("keep bundle %s for the other nodes: %w", b.Path, err).
			Fix("check that the disk of %s has room for %d MiB", Dir, b.Size>>20+1)
	}
	return nil
}

// linkOrCopyInto stores the bundle's file in dir under its digest: as a hard link if possible, or else as a copy.
func (b *Bundle) linkOrCopyInto(dir string) error {
	if err := fsutil.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A hard link to a relative symlink would point elsewhere from its new directory.
	source, err := filepath.EvalSymlinks(b.Path)
	if err != nil {
		return err
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	kept, link := filepath.Join(dir, b.Digest), filepath.Join(dir, ".link")
	_ = os.Remove(link) // left by a killed run
	if os.Link(source, link) != nil {
		whole := member{Name: "the file", Size: b.Size, SHA256: b.Digest}
		return fsutil.WriteFileFrom(kept, whole.verifying(io.LimitReader(file, b.Size+1)), 0o600)
	}
	// If kept is already a link to this file, the rename leaves both names in place.
	defer func() { _ = os.Remove(link) }()
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(link, kept); err != nil {
		return err
	}
	return fsutil.SyncDir(dir)
}

// RemoveStored removes every bundle in Dir.
func RemoveStored(node nodestate.Node) error { return os.RemoveAll(node.Path(Dir)) }
