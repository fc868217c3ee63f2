package reset

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/bootlet/bootlet/pkg/internal/api/nodestate"
	"github.com/bootlet/bootlet/pkg/internal/util/ui"
)

func TestResetLeavesAHostThatAnotherCommandIsChanging(t *testing.T) {
	for _, locked := range []string{"/etc/systemd/system", nodestate.RunDir} {
		synctest.Test(t, func(t *testing.T) {
			h := newNode(t)
			h.must(os.MkdirAll(h.Path("/etc/systemd/system"), 0o755))
			other, err := os.Open(h.Path(locked))
			h.must(err)
			h.must(unix.Flock(int(other.Fd()), unix.LOCK_EX))
			before := h.files()
			_, err = h.reset(t.Context())
			if err == nil || !strings.Contains(err.Error(), "another bootlet") || !slices.Equal(h.files(), before) || len(h.calls) > 0 {
				t.Errorf("with %s locked: got %v, calls %q and files %q", locked, err, h.calls, h.files())
			}
			h.must(other.Close())
			h.resetLeaves()
		})
	}
}

func TestResetLeavesAHostThatChangedAfterItsPlan(t *testing.T) {
	h := newHost(t)
	h.write(nodestate.Binary)
	plan := h.survey(t.Context())
	h.write(nodestate.StaticPodDir+"/etcd.yaml", nodestate.EtcdDataDir+"/member/snap/db", nodestate.CAFile)
	before := h.files()
	if err := plan.Run(t.Context(), ui.NewReporter(io.Discard)); err == nil || !slices.Equal(h.files(), before) {
		t.Errorf("got %v and files %q", err, h.files())
	}
}
