package certs

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/fsutil"
)

const (
	private fs.FileMode = 0o600
	public  fs.FileMode = 0o644
	// maxFileSize bounds each certificate, key and kubeconfig.
	maxFileSize = 4 << 20
	lockPoll    = 20 * time.Millisecond
)

// There are two locks, since a kubelet that is being restarted takes the first.
const editsLock, restartsLock = "certificates.lock", "certificate-restarts.lock"

// files are a node's certificates and keys. Every path that they take or give is the host's own.
type files struct {
	nodestate.Node
	now func() time.Time
	// change carries out one atomic change.
	change func(do func() error) error
}

func filesOf(node nodestate.Node) files {
	return files{Node: node, now: time.Now, change: func(do func() error) error { return do() }}
}

func inPKI(name string) string { return filepath.Join(nodestate.PKIDir, name) }

// read returns nil for a missing file.
func (f files) read(path string) ([]byte, error) {
	readFile := fsutil.ReadFile
	if filepath.Ext(path) == ".conf" { // people edit kubeconfigs
		readFile = fsutil.ReadText
	}
	data, err := readFile(f.Path(path), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// write leaves a file alone that is right already, since a newer one has its readers restarted.
func (f files) write(path string, data []byte, mode fs.FileMode) error {
	if old, err := f.read(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return f.change(func() error { return fsutil.WriteFile(f.Path(path), data, mode) })
}

func (f files) readPair(name string) (pki.Pair, error) {
	cert, certErr := f.read(inPKI(name + ".crt"))
	key, keyErr := f.read(inPKI(name + ".key"))
	return pki.Pair{Cert: cert, Key: key}, errors.Join(certErr, keyErr)
}

// writePair may be cut short with a new key beside the old certificate, which the next renewal mends.
func (f files) writePair(name string, pair pki.Pair) error {
	if err := f.write(inPKI(name+".key"), pair.Key, private); err != nil {
		return err
	}
	return f.write(inPKI(name+".crt"), pair.Cert, public)
}

// lock waits until no other process or goroutine holds the lock of that name.
func (f files) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := fsutil.MkdirAll(f.Path(nodestate.RunDir), 0o700); err != nil {
		return nil, err
	}
	path := f.Path(nodestate.RunDir, name)
	if err := os.WriteFile(path, nil, private); err != nil {
		return nil, err
	}
	return fsutil.Lock(ctx, path, lockPoll)
}

// edit runs do as the only writer of the node's certificates.
func (f files) edit(ctx context.Context, do func() error) error {
	unlock, err := f.lock(ctx, editsLock)
	if err != nil {
		return err
	}
	defer unlock()
	f.sweep()
	return do()
}

// sweep removes the temporary files of a killed edit, which may hold keys.
func (f files) sweep() {
	const random = "[0-9][0-9][0-9][0-9][0-9][0-9]*"
	for _, pattern := range []string{
		nodestate.KubernetesDir + "/.*.conf", nodestate.KubeletPKIDir + "/.*" + renewedSuffix,
		nodestate.PKIDir + "/.*.[ck][re][ty]", nodestate.PKIDir + "/etcd/.*.[ck][re][ty]", // .crt and .key
	} {
		paths, _ := filepath.Glob(f.Path(pattern + random)) // the patterns are well formed
		for _, path := range paths {
			_ = os.Remove(path) // the next edit tries again
		}
	}
}
