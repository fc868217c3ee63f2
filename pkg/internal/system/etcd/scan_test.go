package etcd

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func TestMemberScannerFindsMembersWhereverTheStreamIsCut(t *testing.T) {
	padding := strings.Repeat("\x00", 2*maxMemberRecord)
	database := padding + `ff{"id":255,"peerURLs":["https://192.0.2.1:2380"],"name":"a","clientURLs":["https://192.0.2.1:2379"]}` +
		`fffffffffffffffe{"id":18446744073709551614,"peerURLs":["https://[2001:db8::2]:2380"],"isLearner":true}` + padding +
		`a ConfigMap: {"id":255,"peerURLs":["https://192.0.2.9:2380"]} 7{"id":7,"other":1} ff{"id":255,"peerURLs":[` + padding +
		`3{"id":3,"peerURLs":["https://192.0.2.3:2380"]}{"id":`
	for _, size := range []int{1, 7, maxMemberRecord - 1, maxMemberRecord + 30, len(database)} {
		var members MemberScanner
		for piece := range slices.Chunk([]byte(database), size) {
			testutil.Must(members.Write(piece))
		}
		if want := []string{"192.0.2.1", "2001:db8::2", "192.0.2.3"}; !slices.Equal(members.Addresses, want) {
			t.Errorf("in pieces of %d bytes: %q, want %q", size, members.Addresses, want)
		}
	}
}
