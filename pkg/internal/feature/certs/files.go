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
	privateMode fs.FileMode = 0o600
	publicMode  fs.FileMode = 0o644
	// maxFileSize bounds each certificate, key and kubeconfig.
	maxFileSize = 4 << 20
	lockPoll    = 20 * time.Millisecond
)

// editsLock guards changes of the files, and restartsLock guards restarts.
// They are separate because a kubelet that is being restarted takes editsLock.
const editsLock, restartsLock = "certificates.lock", "certificate-restarts.lock"

// nodeFiles reads and writes a node's certificates, keys and kubeconfigs. The paths in its methods do not include the Node's root.
type nodeFiles struct {
	nodestate.Node
	now func() time.Time
	// change runs one atomic change of a file. Tests replace it to simulate a kill after each change.
	change func(do func() error) error
}

func filesOf(node nodestate.Node) nodeFiles {
	return nodeFiles{Node: node, now: time.Now, change: func(do func() error) error { return do() }}
}

func inPKI(name string) string { return filepath.Join(nodestate.PKIDir, name) }

// read returns a file's content, or nil if the file does not exist.
func (f nodeFiles) read(path string) ([]byte, error) {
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

// write replaces a file atomically. It skips a file that has this content, because a newer mtime causes restarts.
func (f nodeFiles) write(path string, data []byte, mode fs.FileMode) error {
	if old, err := f.read(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return f.change(func() error { return fsutil.WriteFile(f.Path(path), data, mode) })
}

func (f nodeFiles) readPair(name string) (pki.Pair, error) {
	cert, certErr := f.read(inPKI(name + ".crt"))
	key, keyErr := f.read(inPKI(name + ".key"))
	return pki.Pair{Cert: cert, Key: key}, errors.Join(certErr, keyErr)
}

// writePair writes a key and then its certificate. If it is killed in between, the next renewal repairs the mismatch.
func (f nodeFiles) writePair(name string, pair pki.Pair) error {
	if err := f.write(inPKI(name+".key"), pair.Key, privateMode); err != nil {
		return err
	}
	return f.write(inPKI(name+".crt"), pair.Cert, publicMode)
}

// lock takes the lock of that name, and waits while another process or goroutine holds it.
func (f nodeFiles) lock(ctx context.Context, name string) (unlock func(), err error) {
	if err := fsutil.MkdirAll(f.Path(nodestate.RunDir), 0o700); err != nil {
		return nil, err
	}
	path := f.Path(nodestate.RunDir, name)
	if err := os.WriteFile(path, nil, privateMode); err != nil {
		return nil, err
	}
	return fsutil.Lock(ctx, path, lockPoll)
}

// edit runs do while it holds editsLock, and so as the only writer of the node's certificates.
func (f nodeFiles) edit(ctx context.Context, do func() error) error {
	unlock, err := f.lock(ctx, editsLock)
	if err != nil {
		return err
	}
	defer unlock()
	f.removeTempFiles()
	return do()
}

// removeTempFiles deletes the temporary files that a killed edit has left, because they may hold keys.
func (f nodeFiles) removeTempFiles() {
	for _, pattern := range []string{
		nodestate.KubernetesDir + "/*.conf", nodestate.KubeletPKIDir + "/*" + renewedSuffix,
		inPKI("*.crt"), inPKI("*.key"), inPKI(pki.EncryptionFile), inPKI("etcd/*.crt"), inPKI("etcd/*.key"),
	} {
		_ = fsutil.RemoveUnfinishedWrites(f.Path(pattern)) // the next edit tries again
	}
}
