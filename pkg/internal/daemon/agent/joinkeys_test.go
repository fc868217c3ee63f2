package agent

import (
	"errors"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/system/etcd"
)

func TestOnlyACopyOfEtcdWithNoVoteIsRemoved(t *testing.T) {
	const address = "192.0.2.2"
	first := etcd.Member{ID: 1, Name: "cp-1", PeerURLs: []string{"https://192.0.2.1:2380"}}
	voter := etcd.Member{ID: 2, Name: "cp-2", PeerURLs: []string{"https://192.0.2.2:2380"}}
	learner := etcd.Member{ID: 2, PeerURLs: voter.PeerURLs, Learner: true}
	joined := "--initial-cluster=" + etcd.InitialCluster([]etcd.Member{first, learner}, "cp-2", address)
	for name, c := range map[string]struct {
		members  []etcd.Member
		manifest string
		learner  uint64
		isCopy   bool
		err      error
	}{
		"a learner":                 {[]etcd.Member{first, learner}, joined, 2, true, nil},
		"one that has been cleared": {[]etcd.Member{first}, joined, 0, true, nil},
		"a voter":                   {[]etcd.Member{first, voter}, joined, 0, false, errJoinUnfinished},
		"the user's own etcd":       {[]etcd.Member{first}, "--initial-cluster=cp-2=https://192.0.2.2:2380", 0, false, nil},
	} {
		learner, isCopy, err := inspectJoinedEtcd(c.members, address, []byte(c.manifest))
		if learner != c.learner || isCopy != c.isCopy || !errors.Is(err, c.err) {
			t.Errorf("%s: got %d, %t, %v", name, learner, isCopy, err)
		}
	}
}
