package install

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/feature/assetdir"
)

// files are contents by their path on a host.
type files map[string]string

func rendered(dir string) files {
	return files{
		dir + "/tls/ca.crt": "ca", dir + "/tls/ca.key": "ca key", dir + "/tls/sa.key": "sa key", dir + "/tls/etcd/ca.key": "etcd key",
		dir + "/auth/admin.conf": "admin", dir + "/auth/kubelet.conf": "kubelet", dir + "/manifests/settings.yaml": "flags",
	}
}

// assetRecord is the record of an asset directory for the node of that name.
func assetRecord(t *testing.T, name string) files {
	cluster := config.Cluster{Node: config.Node{Name: name, Addresses: []string{"192.0.2.10"}}}
	cluster.Default(config.Host{})
	dir := t.TempDir()
	if err := assetdir.Render(t.Context(), dir, cluster, time.Now()); err != nil {
		t.Fatal(err)
	}
	record, err := os.ReadFile(filepath.Join(dir, "rendered.json"))
	if err != nil {
		t.Fatal(err)
	}
	return files{nodestate.AssetDir + "/rendered.json": string(record)}
}

func writeHost(t *testing.T, sets ...files) (root string) {
	root = t.TempDir()
	for _, set := range sets {
		for path, content := range set {
			if err := os.MkdirAll(filepath.Dir(root+path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(root+path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

func listHost(t *testing.T, root string) (paths []string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(path, root))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(paths))
}

func TestOnlyAJoinsKeysAreRemoved(t *testing.T) {
	worker := files{nodestate.CAFile: "ca", nodestate.KubeletKubeconfig: "kubelet"}
	installed := files{
		nodestate.PKIDir + "/ca.key": "ca key", nodestate.PKIDir + "/sa.key": "sa key", nodestate.PKIDir + "/etcd/ca.key": "etcd key",
		nodestate.AdminKubeconfig: "admin",
	}
	halfWritten := files{nodestate.PKIDir + "/.ca.key1234567890": "ca k", nodestate.KubernetesDir + "/.admin.conf1234567890": "adm"}
	own, others := rendered(nodestate.AssetDir), rendered(nodestate.AssetDir)
	maps.Copy(own, assetRecord(t, "w-1"))
	maps.Copy(others, assetRecord(t, "cp-1"))
	for name, c := range map[string]struct {
		gone []files
		kept files
	}{
		"a worker":                   {},
		"a failed join":              {gone: []files{rendered(JoinDir), installed}},
		"one killed as it installed": {gone: []files{rendered(JoinDir), halfWritten}},
		"one killed as it began":     {gone: []files{{JoinDir + "/tls/ca.key": "ca key"}}},
		"an earlier release's":       {gone: []files{own, installed}},
		"one of each":                {gone: []files{own, rendered(JoinDir), installed}},
		"a removal that was killed": {
			gone: []files{rendered(nodestate.AssetDir), {assetDirMarker: "", nodestate.PKIDir + "/ca.key": "ca key"}},
		},
		"the user's asset directory":   {kept: own},
		"the first node's, and a join": {gone: []files{rendered(JoinDir), installed}, kept: others},
		"the user's files beside the join's": {
			gone: []files{rendered(JoinDir), installed}, kept: files{nodestate.AdminKubeconfig: "a copy", nodestate.PKIDir + "/own.key": "own"},
		},
	} {
		root := writeHost(t, append(c.gone, worker, c.kept)...)
		node := nodestate.Node{Root: root}
		if HasJoinKeys(node, "w-1") != (c.gone != nil) {
			t.Errorf("%s: HasJoinKeys is %t", name, c.gone == nil)
		}
		if err := RemoveJoinKeys(node, "w-1"); err != nil || HasJoinKeys(node, "w-1") {
			t.Errorf("%s: the removal is not finished: %v", name, err)
		}
		want := slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(worker)), maps.Keys(c.kept))))
		if got := listHost(t, root); !slices.Equal(got, want) {
			t.Errorf("%s: left %q, want %q", name, got, want)
		}
	}
}
