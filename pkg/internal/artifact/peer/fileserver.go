package peer

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/artifact/bundle"
	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
	"github.com/bootlet/bootlet/pkg/internal/util/statefile"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

const (
	// maxTransfers limits concurrent downloads, to leave disk and network capacity to etcd.
	maxTransfers = 4
	// queueTimeout is how long a request waits for a transfer slot. It is less than a downloader waits for its first byte.
	queueTimeout = 20 * time.Second
	// A transfer is ended, which frees its slot, when it stalls or takes too long. Its client can resume it.
	stallTimeout    = 15 * time.Second
	transferTimeout = 5 * time.Minute
)

// reasonHeader carries the reason why a kubelet is not available, since a response to HEAD has no body.
const reasonHeader = "Bootlet-Reason"

// fileServer serves this node's kubelets and bundles, and the description of its proven kubelet, to other nodes.
type fileServer struct {
	log           *slog.Logger
	store         store.Store
	provenFile    statefile.File[nodestate.ProvenKubelets]
	setupFile     statefile.File[nodestate.SetupState]
	transferSlots chan struct{}
	queueTimeout  time.Duration
	fetcher       *upstreamFetcher
	// bundleDir is the directory of the bundles that this node serves.
	bundleDir string

	mu       sync.Mutex
	verified map[string]verifiedCopy
}

// verifiedCopy is a binary whose checksum has been verified, with the store's stamp at that time.
type verifiedCopy struct{ path, stamp string }

func newFileServer(log *slog.Logger, node nodestate.Node) *fileServer {
	return &fileServer{
		log: log, store: store.New(node.StateDirs()), provenFile: node.ProvenKubeletsFile(), bundleDir: node.Path(bundle.Dir),
		setupFile:     node.SetupFile(),
		transferSlots: make(chan struct{}, maxTransfers), queueTimeout: queueTimeout, verified: map[string]verifiedCopy{},
		fetcher: &upstreamFetcher{upstream: hostUpstream(node), failureTTL: defaultFailureTTL, attempts: map[string]fetchAttempt{}},
	}
}

func (s *fileServer) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+provenPath, s.serveProven)
	mux.HandleFunc("GET "+accessPath, s.serveAccess)
	mux.HandleFunc("GET "+kubeletsPath+"{sha}", s.serveKubelet)
	mux.HandleFunc("GET "+bundlesPath+"{digest}", s.serveBundle)
	return mux
}

// serveProven responds with the kubelet that most recently passed its trial on this node.
func (s *fileServer) serveProven(w http.ResponseWriter, _ *http.Request) {
	proven, err := s.provenFile.Read()
	if err == nil && len(proven.Revisions) == 0 {
		err = fs.ErrNotExist
	}
	if err != nil {
		s.sendError(w, err)
		return
	}
	last := proven.Revisions[0]
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(ProvenKubelet{Version: last.Version, SHA256: last.SHA256, Arch: runtime.GOARCH, Args: last.Args})
}

// serveKubelet responds with the binary that has the requested SHA-256.
func (s *fileServer) serveKubelet(w http.ResponseWriter, r *http.Request) {
	sha := r.PathValue("sha")
	if !store.IsDigest(sha) {
		http.Error(w, "a kubelet is named by its SHA-256, in 64 lower-case hex digits", http.StatusBadRequest)
		return
	}
	file, err := s.openVerified(sha)
	if errors.Is(err, fs.ErrNotExist) {
		s.serveMissingKubelet(w, r, sha)
		return
	} else if err != nil {
		s.sendError(w, err)
		return
	}
	defer func() { _ = file.Close() }()
	s.sendFile(w, r, file)
}

// serveMissingKubelet starts to download a kubelet that the store lacks, and tells the client to retry. If the
// kubelet cannot be downloaded, it responds 404 with the reason.
func (s *fileServer) serveMissingKubelet(w http.ResponseWriter, r *http.Request, sha string) {
	err := s.fetcher.startFetch(r.Context(), sha, s.store)
	if errors.Is(err, errFetching) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set(reasonHeader, ui.FirstLine(err.Error()))
	s.sendError(w, fs.ErrNotExist)
}

// sendFile sends a file, or the requested range of it. A GET waits for a transfer slot, and a HEAD does not.
func (s *fileServer) sendFile(w http.ResponseWriter, r *http.Request, file *os.File) {
	control := http.NewResponseController(w)
	if r.Method == http.MethodGet {
		_ = control.SetWriteDeadline(time.Now().Add(s.queueTimeout + requestTimeout))
		if !s.acquireTransferSlot(r.Context()) {
			http.Error(w, "too many transfers", http.StatusServiceUnavailable)
			return
		}
		defer func() { <-s.transferSlots }()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, deadlineReader{file, control, time.Now()})
}

// acquireTransferSlot waits for a free slot, and reports whether it got one. A slot that is free at once is
// taken first, so that it cannot lose against the timeout.
func (s *fileServer) acquireTransferSlot(ctx context.Context) bool {
	select {
	case s.transferSlots <- struct{}{}:
		return true
	default:
	}
	select {
	case s.transferSlots <- struct{}{}:
		return true
	case <-time.After(s.queueTimeout):
	case <-ctx.Done():
	}
	return false
}

// openVerified opens a binary of the store. It verifies the checksum only if the files have changed since the last time.
func (s *fileServer) openVerified(sha string) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stamp := s.store.Stamp(sha); s.verified[sha].stamp != stamp {
		delete(s.verified, sha)
		path, err := s.store.Path(sha)
		if err != nil {
			return nil, err
		}
		s.verified[sha] = verifiedCopy{path, stamp}
	}
	return os.Open(s.verified[sha].path)
}

// sendError responds 404 for a missing file. It logs any other error, and responds 500.
func (s *fileServer) sendError(w http.ResponseWriter, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		http.Error(w, "this node does not have it", http.StatusNotFound)
		return
	}
	s.log.Warn("cannot answer a node that asks for a kubelet or a bundle", "error", err)
	http.Error(w, "this node cannot read it", http.StatusInternalServerError)
}

// deadlineReader moves the response's write deadline at each read, which enforces stallTimeout and transferTimeout.
type deadlineReader struct {
	io.ReadSeeker
	control *http.ResponseController
	began   time.Time
}

func (p deadlineReader) Read(b []byte) (int, error) {
	_ = p.control.SetWriteDeadline(time.Now().Add(min(stallTimeout, transferTimeout-time.Since(p.began))))
	return p.ReadSeeker.Read(b)
}

// serveBundle responds with the bundle that has the requested SHA-256. It does not verify the file, since the client does.
func (s *fileServer) serveBundle(w http.ResponseWriter, r *http.Request) {
	digest := r.PathValue("digest")
	if !store.IsDigest(digest) {
		http.Error(w, "a bundle is named by its SHA-256, in 64 lower-case hex digits", http.StatusBadRequest)
		return
	}
	file, err := os.Open(filepath.Join(s.bundleDir, digest))
	if err != nil {
		s.sendError(w, err)
		return
	}
	defer func() { _ = file.Close() }()
	s.sendFile(w, r, file)
}
