package peer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/artifact/store"
)

const (
	// rememberFailure spares a release site that is down from every node's request.
	rememberFailure = 15 * time.Second
	// silenceTimeout is short, since the node that asks may have a way to the release site of its own.
	silenceTimeout = 20 * time.Second
	fetchTimeout   = 30 * time.Minute
)

var errFetching = errors.New("it is still downloading it")

// restocker fetches the kubelets that a shelf lacks, each once however many nodes ask.
type restocker struct {
	upstream
	remember time.Duration

	// mu is held over the API request too, so that nodes cause one at a time.
	mu sync.Mutex
	// attempts holds errFetching or a recent failure, by checksum.
	attempts map[string]attempt
}

type attempt struct {
	err   error
	ended time.Time
}

// request returns errFetching while the kubelet is on its way, and otherwise why it will not come.
func (r *restocker) request(ctx context.Context, sha string, into store.Store) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.attempts, func(_ string, a attempt) bool { return !a.ended.IsZero() && time.Since(a.ended) >= r.remember })
	if known, ok := r.attempts[sha]; ok {
		return known.err
	}
	wanted, err := r.find(ctx, sha)
	if err != nil {
		return err
	}
	r.attempts[sha] = attempt{err: errFetching}
	go func() {
		err := r.fetch(context.WithoutCancel(ctx), wanted, into)
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.attempts, sha); err != nil {
			r.attempts[sha] = attempt{err, time.Now()}
		}
	}()
	return errFetching
}

func (r *restocker) fetch(ctx context.Context, wanted pin, into store.Store) error {
	downloader, releaseURL, err := r.site()
	if err != nil {
		return err
	}
	ctx, expire := context.WithTimeout(ctx, fetchTimeout)
	defer expire()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	silence := time.AfterFunc(silenceTimeout, func() { giveUp(fmt.Errorf("its release site has sent nothing for %s", silenceTimeout)) })
	defer silence.Stop()
	downloader.Progress = func(int64, int64) { silence.Stop() }
	if err := downloader.Kubelet(ctx, releaseURL, wanted.version, wanted.arch, wanted.sha, into); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	return into.Hold(wanted.sha)
}
