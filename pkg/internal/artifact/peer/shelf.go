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
	// maxTransfers leaves disk and network to etcd when many nodes ask at once.
	maxTransfers = 4
	// queueTimeout is less than a downloader waits for its first byte.
	queueTimeout = 20 * time.Second
	// A transfer loses its turn when it stalls or drags on. Its client can resume it.
	stallTimeout    = 15 * time.Second
	transferTimeout = 5 * time.Minute
)

// reasonHeader says why a kubelet cannot be had. An answer to HEAD has no body for that.
const reasonHeader = "Bootlet-Reason"

// shelf answers members from a node's store and checkpoint.
type shelf struct {
	log          *slog.Logger
	store        store.Store
	checkpoint   statefile.File[nodestate.ProvenKubelets]
	transfers    chan struct{}
	queueTimeout time.Duration
	restocker    *restocker
	// bundles is the directory of those on offer.
	bundles string

	mu       sync.Mutex
	verified map[string]verifiedCopy
}

type verifiedCopy struct{ path, stamp string }

func newShelf(log *slog.Logger, node nodestate.Node) *shelf {
	return &shelf{
		log: log, store: store.New(node.StateDirs()), checkpoint: node.ProvenKubeletsFile(), bundles: node.Path(bundle.Dir),
		transfers: make(chan struct{}, maxTransfers), queueTimeout: queueTimeout, verified: map[string]verifiedCopy{},
		restocker: &restocker{upstream: hostUpstream(node), remember: rememberFailure, attempts: map[string]attempt{}},
	}
}

func (s *shelf) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+provenPath, s.proven)
	mux.HandleFunc("GET "+kubeletsPath+"{sha}", s.kubelet)
	mux.HandleFunc("GET "+bundlesPath+"{digest}", s.bundle)
	return mux
}

func (s *shelf) proven(w http.ResponseWriter, _ *http.Request) {
	checkpoint, err := s.checkpoint.Read()
	if err == nil && len(checkpoint.Revisions) == 0 {
		err = fs.ErrNotExist
	}
	if err != nil {
		s.fail(w, err)
		return
	}
	last := checkpoint.Revisions[0]
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(Proven{Version: last.Version, SHA256: last.SHA256, Arch: runtime.GOARCH, Args: last.Args})
}

func (s *shelf) kubelet(w http.ResponseWriter, r *http.Request) {
	sha := r.PathValue("sha")
	if !store.IsDigest(sha) {
		http.Error(w, "a kubelet is named by its SHA-256, in 64 lower-case hex digits", http.StatusBadRequest)
		return
	}
	file, err := s.open(sha)
	if errors.Is(err, fs.ErrNotExist) {
		s.miss(w, r, sha)
		return
	} else if err != nil {
		s.fail(w, err)
		return
	}
	defer func() { _ = file.Close() }()
	s.send(w, r, file)
}

// miss has the client ask again while the kubelet is being fetched, and otherwise tells it why not.
func (s *shelf) miss(w http.ResponseWriter, r *http.Request, sha string) {
	err := s.restocker.request(r.Context(), sha, s.store)
	if errors.Is(err, errFetching) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set(reasonHeader, ui.FirstLine(err.Error()))
	s.fail(w, fs.ErrNotExist)
}

// send answers HEAD, which asks only whether the file is here, without waiting for a turn.
func (s *shelf) send(w http.ResponseWriter, r *http.Request, file *os.File) {
	control := http.NewResponseController(w)
	if r.Method == http.MethodGet {
		_ = control.SetWriteDeadline(time.Now().Add(s.queueTimeout + requestTimeout))
		if !s.takeTurn(r.Context()) {
			http.Error(w, "too many transfers", http.StatusServiceUnavailable)
			return
		}
		defer func() { <-s.transfers }()
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, paced{file, control, time.Now()})
}

// takeTurn takes a free one before it looks at the clock.
func (s *shelf) takeTurn(ctx context.Context) bool {
	select {
	case s.transfers <- struct{}{}:
		return true
	default:
	}
	select {
	case s.transfers <- struct{}{}:
		return true
	case <-time.After(s.queueTimeout):
	case <-ctx.Done():
	}
	return false
}

// open checks a binary's content once for as long as its files do not change.
func (s *shelf) open(sha string) (*os.File, error) {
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

func (s *shelf) fail(w http.ResponseWriter, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		http.Error(w, "this node does not have it", http.StatusNotFound)
		return
	}
	s.log.Warn("cannot answer a node that asks for a kubelet or a bundle", "error", err)
	http.Error(w, "this node cannot read it", http.StatusInternalServerError)
}

// paced gives each piece that is read a deadline for being sent.
type paced struct {
	io.ReadSeeker
	control *http.ResponseController
	began   time.Time
}

func (p paced) Read(b []byte) (int, error) {
	_ = p.control.SetWriteDeadline(time.Now().Add(min(stallTimeout, transferTimeout-time.Since(p.began))))
	return p.ReadSeeker.Read(b)
}

// bundle leaves the checking to the client, which has to do it anyway.
func (s *shelf) bundle(w http.ResponseWriter, r *http.Request) {
	digest := r.PathValue("digest")
	if !store.IsDigest(digest) {
		http.Error(w, "a bundle is named by its SHA-256, in 64 lower-case hex digits", http.StatusBadRequest)
		return
	}
	file, err := os.Open(filepath.Join(s.bundles, digest))
	if err != nil {
		s.fail(w, err)
		return
	}
	defer func() { _ = file.Close() }()
	s.send(w, r, file)
}
