package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/bootlet/bootlet/pkg/internal/api/names"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// goldenPath must open for as long as format 1 is read. Never write it anew.
const goldenPath = "testdata/format1.tar"

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func golden() Contents {
	return testutil.Must(Read(context.Background(), goldenPath, Keys{}, io.Discard))
}

func open(data []byte, keys Keys) (Contents, error) {
	return read("FILE", bytes.NewReader(data), keys, io.Discard)
}

func withChecksum(database []byte) []byte {
	sum := sha256.Sum256(database)
	return append(database, sum[:]...)
}

type fakeEtcd struct {
	values   map[string][]byte
	data     []byte
	snapshot etcd.Snapshot
	// onSnapshot, if set, runs as a snapshot begins.
	onSnapshot func()
}

func (f *fakeEtcd) Values(_ context.Context, prefix string) (map[string][]byte, error) {
	values := map[string][]byte{}
	for key, value := range f.values {
		if strings.HasPrefix(key, prefix) {
			values[key] = value
		}
	}
	return values, nil
}

func (f *fakeEtcd) Snapshot(context.Context) (etcd.Snapshot, error) {
	if f.onSnapshot != nil {
		f.onSnapshot()
	}
	snapshot := f.snapshot
	snapshot.ReadCloser = io.NopCloser(bytes.NewReader(f.data))
	return snapshot, nil
}

func daemonSet(name string) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: names.Namespace},
		Spec:       appsv1.DaemonSetSpec{MinReadySeconds: 3}, Status: appsv1.DaemonSetStatus{NumberReady: 1},
	}
}

// newSource is a healthy node whose API is down.
func newSource(t *testing.T) (source, *fakeEtcd) {
	like := golden()
	store := &fakeEtcd{values: map[string][]byte{}, data: withChecksum(bytes.Repeat([]byte("page"), 50_000))}
	store.snapshot = etcd.Snapshot{Size: int64(len(store.data)), Revision: 77}
	for _, name := range append(names.ControlPlane(), "kubelet", "kubelet-pool-gpu", "kube-proxy") {
		serializer := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
		store.values["/registry/daemonsets/kube-system/"+name] = testutil.Must(runtime.Encode(serializer, daemonSet(name)))
	}
	s := source{
		cluster: like.Cluster, node: nodestate.Node{Root: t.TempDir()}, etcd: store,
		api: func() (kubernetes.Interface, error) { return nil, errors.New("it is down") },
	}
	for name, data := range like.Files {
		s.put(name, data)
	}
	check(s.node.ProvenKubeletsFile().Write(nodestate.ProvenKubelets{Revisions: []nodestate.Revision{like.Kubelet, {Version: "older"}}}))
	for _, name := range append(names.ControlPlane(), "other") {
		check(statefile.File[string]{Dir: s.node.CheckpointDirs(), Name: name + ".json", Version: 1}.Write(name))
	}
	return s, store
}

func (s source) put(name string, data []byte) {
	path := s.node.Path(nodestate.KubernetesDir, name)
	check(fsutil.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, data, 0o600))
}

func listing(dir string) (found []string) {
	for _, entry := range testutil.Must(os.ReadDir(dir)) {
		found = append(found, entry.Name())
	}
	return found
}
