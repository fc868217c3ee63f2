package etcd

import (
	"context"
	"net"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/bootlet/bootlet/pkg/internal/core/pki"
	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

// keys are the cluster's files, with some replaced by others or by nil.
func (c *fakeCluster) keys(replaced map[string][]byte) KeyFiles {
	return func(name string) []byte {
		if content, found := replaced[path.Base(name)]; found {
			return content
		}
		return testutil.Must(os.ReadFile(filepath.Join(c.keyDir, path.Base(name))))
	}
}

func TestProbeFindsAQuorumWithWhateverKeysAreLeft(t *testing.T) {
	c := newFakeCluster(t)
	whole, foreign := c.keys(nil), newFakeCluster(t).keys(nil)
	none := func(string) []byte { return nil }
	ca := testutil.Must(pki.LoadAuthority(pki.Pair{Cert: whole("ca.crt"), Key: whole("ca.key")}))
	expired := testutil.Must(ca.Issue(whole("healthcheck-client.key"), pki.Client("test"), time.Now().Add(-30*time.Minute), time.Minute)).Cert
	for name, test := range map[string]struct {
		keys []KeyFiles
		want State
	}{
		"a lost client certificate":     {[]KeyFiles{c.keys(map[string][]byte{"healthcheck-client.crt": nil})}, HasQuorum},
		"an expired client certificate": {[]KeyFiles{c.keys(map[string][]byte{"healthcheck-client.crt": expired})}, HasQuorum},
		"a lost key of the CA":          {[]KeyFiles{c.keys(map[string][]byte{"ca.key": nil})}, HasQuorum},
		"only the second set":           {[]KeyFiles{none, whole}, HasQuorum},
		"a first set of another CA":     {[]KeyFiles{foreign, whole}, HasQuorum},
		"expired, and none to sign":     {[]KeyFiles{c.keys(map[string][]byte{"ca.key": nil, "healthcheck-client.crt": expired})}, Unknown},
		"only another CA":               {[]KeyFiles{foreign}, Unknown},
		"no keys":                       {[]KeyFiles{none}, Unknown},
	} {
		got := probeMember(t.Context(), net.JoinHostPort("127.0.0.1", c.port), test.keys)
		if got.State != test.want || (got.Err != nil) != (test.want == Unknown) || (got.Members == 3) != (test.want == HasQuorum) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestProbeTellsAMemberThatIsGoneFromOneThatIsSilent(t *testing.T) {
	c := newFakeCluster(t)
	keys := []KeyFiles{c.keys(nil)}
	c.servers[1].Stop()
	c.locked(func() { c.leaderless[2] = true })
	silent := testutil.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer func() { _ = silent.Close() }()
	for address, want := range map[string]State{
		net.JoinHostPort("127.0.0.1", c.port): Unreachable, net.JoinHostPort("127.0.0.2", c.port): NoQuorum, silent.Addr().String(): Unknown,
	} {
		if got := probeMember(t.Context(), address, keys); got.State != want {
			t.Errorf("%s: %+v, want state %d", address, got, want)
		}
	}
	ended, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if got := probeMember(ended, net.JoinHostPort("127.0.0.3", c.port), keys); got.State != Unknown {
		t.Errorf("a member that there was no time to ask: %+v", got)
	}
}
