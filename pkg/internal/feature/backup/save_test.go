package backup

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootlet/bootlet/pkg/internal/api/config"
	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestWhatIsSavedIsReadBack(t *testing.T) {
	classic, hybrid := testutil.Must(age.GenerateX25519Identity()), testutil.Must(age.GenerateHybridIdentity())
	s, store := newSource(t)
	want := golden().Files
	want["policies/"+strings.Repeat("é", 100)], want["empty"] = []byte("rules"), []byte{}
	for name, data := range want {
		s.put(name, data)
	}
	for _, name := range []string{"manifests/etcd.yaml", "admin.conf", "kubelet.conf", "pki/.ca.key8234523452345"} {
		s.put(name, []byte("left out"))
	}
	whole := testutil.Must(os.ReadFile(s.node.Path(nodestate.StateCopyDir, "checkpoints/kube-apiserver.json")))
	check(os.WriteFile(s.node.Path(nodestate.StateDir, "checkpoints/kube-apiserver.json"), whole[:20], 0o600))

	for _, recipients := range [][]string{nil, {classic.Recipient().String()}, {hybrid.Recipient().String()}} {
		path := filepath.Join(t.TempDir(), "new", "backup")
		saved := testutil.Must(s.save(t.Context(), path, recipients))
		var snapshot bytes.Buffer
		got := testutil.Must(Read(t.Context(), path, Keys{[]age.Identity{classic, hybrid}}, &snapshot))
		warned := len(saved.Warnings) == 1 && strings.Contains(saved.Warnings[0], "CA keys")
		if warned != (recipients == nil) || got.Warnings != nil {
			t.Errorf("warnings %q, and in the file %q", saved.Warnings, got.Warnings)
		}
		saved.Warnings = nil
		if !reflect.DeepEqual(saved, got.Summary(path)) || got.Encrypted != (recipients != nil) || got.Revision != 77 {
			t.Errorf("saved %+v, read %+v", saved, got.Summary(path))
		}
		if !bytes.Equal(snapshot.Bytes(), store.data) || !maps.EqualFunc(got.Files, want, bytes.Equal) {
			t.Errorf("got a snapshot of %d bytes, and %q", snapshot.Len(), saved.Files)
		}
		if !reflect.DeepEqual(got.Cluster, s.cluster) || got.Kubelet.ID() != golden().Kubelet.ID() {
			t.Errorf("got %+v and %+v", got.Cluster, got.Kubelet)
		}
		if len(got.Checkpoints) != 3 || !bytes.Equal(got.Checkpoints["kube-apiserver.json"], whole) {
			t.Errorf("got %q", got.Checkpoints)
		}
		if set := got.DaemonSets[4]; len(got.DaemonSets) != 5 || set.Name != "kubelet-pool-gpu" ||
			set.Spec.MinReadySeconds != 3 || set.Status.NumberReady != 0 {
			t.Errorf("got %+v", got.DaemonSets)
		}
		if mode := testutil.Must(os.Stat(path)).Mode(); mode != 0o600 || len(listing(filepath.Dir(path))) != 1 {
			t.Errorf("mode %s, among %q", mode, listing(filepath.Dir(path)))
		}
	}
}

func TestWhatIsLeftOutIsWarnedOf(t *testing.T) {
	for want, spoil := range map[string]func(*source, *fakeEtcd){
		"had no leader":           func(_ *source, e *fakeEtcd) { e.snapshot.Leaderless = true },
		"reported NOSPC":          func(_ *source, e *fakeEtcd) { e.snapshot.Alarms = []string{"NOSPC"} },
		"the API (it is":          func(_ *source, e *fakeEtcd) { e.values = nil },
		"no DaemonSet kubelet":    func(_ *source, e *fakeEtcd) { delete(e.values, "/registry/daemonsets/kube-system/kubelet") },
		"under /other/daemonsets": func(s *source, _ *fakeEtcd) { s.cluster.APIServer.ExtraArgs = []string{"--etcd-prefix=other"} },
		"checkpoint of its kubelet": func(s *source, _ *fakeEtcd) {
			check(s.node.ProvenKubeletsFile().Remove())
		},
		"larger than 2 MiB":   func(s *source, _ *fakeEtcd) { s.put("audit.log", make([]byte, maxFile+1)) },
		"control character":   func(s *source, _ *fakeEtcd) { s.put("a\nb", nil) },
		"link to a directory": func(s *source, _ *fakeEtcd) { check(os.Symlink(".", s.node.Path(nodestate.KubernetesDir, "loop"))) },
		"/etc/kubernetes-too": func(s *source, _ *fakeEtcd) {
			s.cluster.Scheduler.ExtraVolumes = []config.Volume{
				{Name: "a", HostPath: "/etc/kubernetes/a"}, {Name: "b", HostPath: "/etc/kubernetes-too"},
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			s, store := newSource(t)
			spoil(&s, store)
			path := filepath.Join(t.TempDir(), "backup")
			testutil.Must(s.save(t.Context(), path, nil))
			if got := testutil.Must(Read(t.Context(), path, Keys{}, io.Discard)).Warnings; len(got) != 1 || !strings.Contains(got[0], want) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestTheAPIGivesDaemonSetsThatAreEncryptedAtRest(t *testing.T) {
	s, store := newSource(t)
	store.values["/registry/daemonsets/kube-system/kubelet"] = []byte("k8s:enc:secretbox:v1:key:...")
	s.api = func() (kubernetes.Interface, error) {
		return fake.NewClientset(daemonSet("kubelet"), daemonSet("other")), nil
	}
	if got := testutil.Must(s.collectContents(t.Context())).Summary("").DaemonSets; !slices.Equal(got, []string{"kubelet"}) {
		t.Error(got)
	}
}

func TestLinkedKeysAreSavedAsFiles(t *testing.T) {
	s, _ := newSource(t)
	s.put("pki/etcd/peer.key", []byte("peer"))
	for _, name := range []string{"pki/etcd/peer.key", "pki/etcd", "pki"} {
		from, to := s.node.Path(nodestate.KubernetesDir, name), filepath.Join(t.TempDir(), "moved")
		check(os.Rename(from, to))
		check(os.Symlink(to, from))
	}
	if got := testutil.Must(s.collectContents(t.Context())); string(got.Files["pki/etcd/peer.key"]) != "peer" || got.Warnings != nil {
		t.Error(got.Summary(""))
	}
}

func TestAFailedSaveLeavesTheEarlierBackup(t *testing.T) {
	for want, spoil := range map[string]func(source, *fakeEtcd){
		"shorter than etcd said": func(_ source, e *fakeEtcd) { e.data = e.data[:1000] },
		"its own checksum":       func(_ source, e *fakeEtcd) { e.data[5]++ },
		"are needed":             func(_ source, e *fakeEtcd) { e.snapshot.Size = 1 << 60 },
		"ca.key is empty":        func(s source, _ *fakeEtcd) { s.put("pki/ca.key", nil) },
		"keys are incomplete": func(s source, _ *fakeEtcd) {
			check(os.Remove(s.node.Path(nodestate.KubernetesDir, "pki/encryption.yaml")))
		},
	} {
		s, store := newSource(t)
		spoil(s, store)
		dir, earlier := t.TempDir(), testutil.Must(os.ReadFile(goldenPath))
		path := filepath.Join(dir, "backup")
		check(os.WriteFile(path, earlier, 0o600))
		_, err := s.save(t.Context(), path, nil)
		expect(t, err, want)
		if !bytes.Equal(testutil.Must(os.ReadFile(path)), earlier) || len(listing(dir)) != 1 {
			t.Errorf("%s: it left %q", want, listing(dir))
		}
	}
}

func TestOnlyABackupOrAnEmptyFileIsReplaced(t *testing.T) {
	dir := t.TempDir()
	plain := testutil.Must(os.ReadFile(goldenPath))
	key := testutil.Must(age.GenerateX25519Identity()).Recipient()
	for name, data := range map[string][]byte{
		"empty": nil, "plain": plain, "sealed": seal(plain, markedRecipient{key}),
		"notes": []byte("text"), "locked-key": seal([]byte("key"), key),
	} {
		check(os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	check(os.Symlink("plain", filepath.Join(dir, "link")))
	check(syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for name, want := range map[string]string{
		"new": "", "empty": "", "plain": "", "sealed": "", "notes": "is not a backup", "locked-key": "nothing marks it",
		".": "is a directory", "new/": "is a directory", "link": "is a link", "pipe": "or a pipe",
	} {
		err := checkReplaceable(dir+"/"+name, true)
		if want != "" {
			expect(t, err, want)
		} else if err != nil {
			t.Error(err)
		}
	}
	expect(t, checkReplaceable(dir+"/sealed", false), "this backup would not be")
}

func TestOnlyADeadWritersFileIsSwept(t *testing.T) {
	dir := t.TempDir()
	living := testutil.Must(fsutil.CreateTemp(dir))
	defer living.Close()
	check(testutil.Must(fsutil.CreateTemp(dir)).Close())
	check(os.WriteFile(filepath.Join(dir, "other.partial"), nil, 0o600))
	check(replaceFile(filepath.Join(dir, "backup"), anyRoom, func(io.Writer) error { return nil }))
	if got := listing(dir); !slices.Equal(got, []string{filepath.Base(living.Name()), "backup", "other.partial"}) {
		t.Error(got)
	}
}

func TestTheScheduleDoesNotSaveAnEmptyCluster(t *testing.T) {
	s, store := newSource(t)
	s.scheduled = true
	dir := t.TempDir()
	testutil.Must(s.save(t.Context(), filepath.Join(dir, "good"), nil))
	store.values = nil
	_, err := s.save(t.Context(), filepath.Join(dir, "empty"), nil)
	expect(t, err, "may have lost its data")
	if got := listing(dir); !slices.Equal(got, []string{"good"}) {
		t.Error(got)
	}
}
