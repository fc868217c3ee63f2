package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestFormatOneStillOpens(t *testing.T) {
	c := golden()
	if c.Digest != "602ef3e0942822c9e434cab52dca211b80014411e4bb60248b5053deb141274e" ||
		c.Format != 1 || c.Node != "cp-1" || c.Address != "192.0.2.10" || c.Revision != 1234 ||
		c.Cluster.Name != "golden" || c.Kubelet.Version != "1.34.3" || string(c.Files["pki/ca.key"]) != "not a key\n" ||
		c.DaemonSets[0].Name != "kubelet" || len(c.Checkpoints["kube-apiserver.json"]) == 0 {
		t.Errorf("got %+v", c.Summary(goldenPath))
	}
}

func refusals() map[string][]byte {
	good := testutil.Must(os.ReadFile(goldenPath))
	many := make([]part, maxEntries)
	for i := range many {
		many[i] = file(fmt.Sprint("kubernetes/", i), "")
	}
	return map[string][]byte{
		"is not a backup\n":       []byte("apiVersion: v1\n"),
		"is too new":              forge(func([]part) []part { return []part{file(manifestEntry, `{"format":2,"node":{}}`), file("new", "")} }),
		"names no format":         edited(manifestEntry, `"format":1`, `"format":0`),
		`"../x" is not a plain`:   with(file("../x", "")),
		`"/etc/x" is not a plain`: with(file("/etc/x", "")),
		`/../../x" is not a`:      with(file("kubernetes/pki/../../x", "")),
		`x.yaml" is no part`:      with(file("kubernetes/manifests/x.yaml", "")),
		`admin.conf" is no part`:  with(file("kubernetes/admin.conf", "")),
		`other.json" is no part`:  with(file("checkpoints/other.json", "")),
		"comes twice":             with(file("kubernetes/pki/ca.key", "")),
		"a file and a directory":  with(file("kubernetes/pki", "")),
		`soft" is a link`:         with(part{Header: tar.Header{Name: "kubernetes/soft", Typeflag: tar.TypeSymlink, Linkname: "/"}}),
		`hard" is a link`:         with(part{Header: tar.Header{Name: "kubernetes/hard", Typeflag: tar.TypeLink, Linkname: clusterEntry}}),
		"limit of 2 MiB":          with(part{Header: tar.Header{Name: "kubernetes/big", Size: maxFile + 1}}),
		"limit of 32 MiB":         with(part{Header: tar.Header{Name: "checkpoints/kube-scheduler.json", Size: maxInMemory}}),
		"limit of 2000 entries":   with(many...),
		"its own checksum":        edited(snapshotEntry, "database", "datebase"),
		`"etcd.db" is missing`:    without(snapshotEntry),
		`cluster.json" is miss`:   without(clusterEntry),
		"is not the CA":           edited(manifestEntry, "sha256:", "sha256:0"),
		"malformed checksum":      edited(kubeletEntry, `"sha256":"`, `"sha256":"../`),
		"DaemonSet of its name":   edited("daemonsets/kubelet.json", `"kubelet"`, `"../x"`),
		`.key" does not match`:    bytes.Replace(good, []byte("not a key"), []byte("now a key"), 1),
		"data after its end":      slices.Concat(good, good),
	}
}

func TestBadBackupsAreRefusedWithTheReason(t *testing.T) {
	for want, data := range refusals() {
		_, err := open(data, Keys{})
		expect(t, err, want)
	}
}

func TestOtherFormatsAreNotBackups(t *testing.T) {
	etcdSnapshot := append(make([]byte, 16), "\xed\xda\x0c\xed"...)
	bundle := forge(func([]part) []part { return []part{file("bundle.json", "{}")} })
	gzipped := []byte("\x1f\x8b")
	for _, data := range [][]byte{nil, etcdSnapshot, bundle, gzipped} {
		_, err := open(data, Keys{})
		expect(t, err, "FILE is not a backup\nname a file that 'bootlet backup save' wrote")
	}
}

func TestEncryptedBackups(t *testing.T) {
	key, other := testutil.Must(age.GenerateX25519Identity()), testutil.Must(age.GenerateX25519Identity())
	sealed := seal(testutil.Must(os.ReadFile(goldenPath)), key.Recipient())
	var armored bytes.Buffer
	text := armor.NewWriter(&armored)
	testutil.Must(text.Write(sealed))
	check(text.Close())
	for _, data := range [][]byte{sealed, armored.Bytes()} {
		if got := testutil.Must(open(data, Keys{[]age.Identity{other, key}})); got.Digest != golden().Digest {
			t.Error(got.Digest)
		}
		_, err := open(data, Keys{})
		expect(t, err, "no key was given")
		_, err = open(data, Keys{[]age.Identity{other}})
		expect(t, err, "the wrong key")
	}
	passphrase := testutil.Must(age.NewScryptRecipient("secret"))
	passphrase.SetWorkFactor(1)
	_, err := open(seal(nil, passphrase), Keys{[]age.Identity{key}})
	expect(t, err, "with a passphrase")
}

func TestAnyCutOrChangeIsNoticed(t *testing.T) {
	key := testutil.Must(age.GenerateX25519Identity())
	keys, plain := Keys{[]age.Identity{key}}, testutil.Must(os.ReadFile(goldenPath))
	random := rand.New(rand.NewPCG(1, 2))
	for _, good := range [][]byte{plain, seal(plain, key.Recipient())} {
		for i := range 200 {
			at := 32 + random.IntN(len(good)-32)
			if boundary := (i + 1) * blockSize; boundary < len(good) {
				at = boundary
			}
			_, err := open(good[:at], keys)
			expect(t, err, "is truncated")
			changed := slices.Clone(good)
			changed[at] ^= 1 << random.IntN(5)
			if _, err := open(changed, keys); err == nil {
				t.Errorf("a change at byte %d went unnoticed", at)
			}
		}
	}
}

func TestOtherFailuresAreNotBlamedOnTheBackup(t *testing.T) {
	good := testutil.Must(os.ReadFile(goldenPath))
	_, err := read("FILE", io.MultiReader(bytes.NewReader(good[:3000]), iotest.ErrReader(errors.New("bad sector"))), Keys{}, io.Discard)
	expect(t, err, "cannot read the backup: bad sector")
	closed := testutil.Must(os.Create(filepath.Join(t.TempDir(), "snapshot")))
	check(closed.Close())
	_, err = Read(t.Context(), goldenPath, Keys{}, closed)
	expect(t, err, "cannot copy the snapshot")
	_, err = Read(t.Context(), "testdata", Keys{}, io.Discard)
	expect(t, err, "is a directory")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, goldenPath, Keys{}, io.Discard); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	key := testutil.Must(age.GenerateX25519Identity())
	good := testutil.Must(os.ReadFile(goldenPath))
	f.Add(good)
	f.Add(seal(good, key.Recipient()))
	for _, data := range refusals() {
		f.Add(data[:min(len(data), 2*len(good))])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var snapshot bytes.Buffer
		c, err := read("FILE", bytes.NewReader(data), Keys{[]age.Identity{key}}, &snapshot)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "FILE is ") {
				t.Fatal(err)
			}
			return
		}
		for name := range c.Files {
			if !fs.ValidPath(name) || isRegenerated(name) {
				t.Fatalf("%q was let in", name)
			}
		}
		if _, err := write(io.Discard, c, &snapshot, nil); err != nil {
			t.Fatalf("what was read cannot be written: %v", err)
		}
	})
}

// FuzzEntry puts one entry past the checksums, which no change to a whole archive gets by.
func FuzzEntry(f *testing.F) {
	good := testutil.Must(testutil.Must(Read(f.Context(), goldenPath, Keys{}, io.Discard)).encode())
	for name, content := range good {
		f.Add(name, content)
	}
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		admitted := entryChecker{}
		if admitted.check(manifestEntry, 1) != nil || name != manifestEntry && admitted.check(name, int64(len(content))) != nil {
			return
		}
		all := maps.Clone(good)
		all[name] = content
		c, err := all.decode()
		if err != nil {
			return
		}
		var shown strings.Builder
		if err := c.Summary("FILE").WriteText(&shown); err != nil || strings.ContainsAny(shown.String(), "\x1b\r") {
			t.Fatalf("it prints %q: %v", shown.String(), err)
		}
		for name := range c.Files {
			if !fs.ValidPath(name) || isRegenerated(name) {
				t.Fatalf("%q was let in", name)
			}
		}
	})
}
