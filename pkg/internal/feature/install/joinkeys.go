package install

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	// JoinDir is the asset directory from which a join installs the control plane's keys. It is made before the first key
	// is written and removed after the last, so on a worker it shows that there are keys to remove.
	JoinDir = nodestate.StateDir + "/joining"
	// assetDirMarker records that a join also wrote nodestate.AssetDir, so that an interrupted removal still knows it.
	assetDirMarker = JoinDir + "/asset-dir-too"
)

// HasJoinKeys reports whether the worker of that name has keys from a join of the control plane.
func HasJoinKeys(node nodestate.Node, name string) bool {
	return node.Has(JoinDir) || joinUsedAssetDir(node, name)
}

// joinUsedAssetDir reports whether an earlier release's join wrote nodestate.AssetDir, and not the user. A
// join's directory describes this very node, and its keys are installed.
func joinUsedAssetDir(node nodestate.Node, name string) bool {
	if node.Has(assetDirMarker) {
		return true
	}
	const key = "sa.key"
	dir := node.Path(nodestate.AssetDir)
	if !sameContent(filepath.Join(dir, assetdir.TLSDir, key), node.Path(nodestate.PKIDir, key)) {
		return false
	}
	rendered, err := assetdir.LastCluster(dir)
	return err == nil && rendered.Node.Name == name
}

// RemoveJoinKeys removes what a join of the control plane has put on a worker, and none of the user's files.
// It may be killed and run again.
func RemoveJoinKeys(node nodestate.Node, name string) error {
	dirs := []string{JoinDir}
	if joinUsedAssetDir(node, name) {
		if err := fsutil.WriteFile(node.Path(assetDirMarker), nil, 0o600); err != nil {
			return err
		}
		dirs = []string{nodestate.AssetDir, JoinDir}
	}
	for _, dir := range dirs {
		dir = node.Path(dir)
		if !fsutil.Exists(dir) {
			continue
		}
		if err := removeInstalledFrom(node, dir); err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(dir), fsutil.SyncDir(filepath.Dir(dir))); err != nil {
			return err
		}
	}
	return nil
}

// removeInstalledFrom removes the keys and kubeconfigs that were copied from assetDir, except the CA's
// certificate, which a worker needs.
func removeInstalledFrom(node nodestate.Node, assetDir string) error {
	for _, name := range controlPlaneKubeconfigs() {
		installed := node.Path(nodestate.KubernetesDir, name)
		if err := fsutil.RemoveUnfinishedWrites(installed); err != nil {
			return err
		}
		// People copy an admin.conf of their own to workers.
		if !sameContent(filepath.Join(assetDir, assetdir.AuthDir, name), installed) {
			continue
		}
		if err := fsutil.Remove(installed); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(node.Path(nodestate.ControlPlaneFilesDir)); err != nil {
		return err
	}
	keys := filepath.Join(assetDir, assetdir.TLSDir)
	return filepath.WalkDir(keys, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		installed := node.Path(nodestate.PKIDir, path[len(keys):])
		if installed == node.Path(nodestate.CAFile) {
			return nil
		}
		return errors.Join(fsutil.RemoveUnfinishedWrites(installed), fsutil.Remove(installed))
	})
}

func sameContent(a, b string) bool {
	first, firstErr := fsutil.ReadFile(a, maxKeyFile)
	second, secondErr := fsutil.ReadFile(b, maxKeyFile)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}

// RevertToWorker cleans up after a failed join of the control plane. It removes the control plane's keys, and the
// stored settings that only a control-plane node may know. The caller holds the host's lock.
func RevertToWorker(node nodestate.Node) error {
	setup, err := node.Setup()
	if err != nil || setup.Role() != nodestate.Worker {
		return err
	}
	setup.Cluster = nodestate.WorkerPart(setup.Cluster)
	// The keys are removed even if the disk is too full to write the setup file.
	return errors.Join(node.SetupFile().Write(setup), RemoveJoinKeys(node, setup.Cluster.Node.Name))
}
