package etcd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/bootlet/bootlet/pkg/internal/util/testutil"
)

func (m *fakeMember) Range(_ context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	if !r.Serializable && m.cluster.leaderless[m.id] {
		return nil, rpctypes.ErrGRPCNoLeader
	}
	answer := &pb.RangeResponse{Header: &pb.ResponseHeader{Revision: 42}}
	for _, key := range []string{"/a", "/a/b", "/a0"} {
		if key >= string(r.Key) && key < string(r.RangeEnd) {
			answer.Kvs = append(answer.Kvs, &mvccpb.KeyValue{Key: []byte(key), Value: []byte("value")})
		}
	}
	return answer, nil
}

func (m *fakeMember) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	pieces := []*pb.SnapshotResponse{{Blob: []byte("from "), RemainingBytes: 1}, {Blob: fmt.Append(nil, m.id)}, {}, {Blob: make([]byte, 32)}}
	for _, piece := range pieces {
		if err := stream.Send(piece); err != nil {
			return err
		}
	}
	return nil
}

func (m *fakeMember) MemberUpdate(_ context.Context, r *pb.MemberUpdateRequest) (*pb.MemberUpdateResponse, error) {
	i := slices.IndexFunc(m.cluster.members, func(other *pb.Member) bool { return other.ID == r.ID })
	m.cluster.members[i] = &pb.Member{ID: r.ID, Name: m.cluster.members[i].Name, PeerURLs: r.PeerURLs}
	return &pb.MemberUpdateResponse{}, nil
}

func TestOnlyTheRevisionNeedsQuorum(t *testing.T) {
	c := newFakeCluster(t)
	client := c.dial(t, "127.0.0.1")
	if got := testutil.Must(client.Revision(t.Context())); got != 42 {
		t.Error(got)
	}
	c.locked(func() { c.leaderless[1] = true })
	if _, err := client.Revision(t.Context()); err == nil {
		t.Error("a member with no leader was believed")
	}
	if got := testutil.Must(client.Values(t.Context(), "/a/")); len(got) != 1 || string(got["/a/b"]) != "value" {
		t.Error(got)
	}
}

func TestASnapshotComesFromAMemberWithALeaderOrElseTheFurthest(t *testing.T) {
	for want, leaderless := range map[int64][]uint64{1: nil, 2: {1, 3}, 3: {1, 2, 3}} {
		c := newFakeCluster(t)
		c.locked(func() {
			for _, id := range leaderless {
				c.leaderless[id] = true
			}
		})
		snapshot := testutil.Must(c.dial(t, "127.0.0.1", "127.0.0.3", "127.0.0.2").Snapshot(t.Context()))
		data := testutil.Must(io.ReadAll(snapshot))
		if !strings.HasPrefix(string(data), fmt.Sprint("from ", want)) || snapshot.Size != int64(len(data)) ||
			snapshot.Revision != 10*want || snapshot.Leaderless != (want == 3) || snapshot.Close() != nil {
			t.Errorf("want member %d, got %q, %+v", want, data, snapshot)
		}
	}
}

func TestMovePeerCanBeRepeated(t *testing.T) {
	c := newFakeCluster(t)
	client := c.dial(t, "127.0.0.1")
	for range 2 {
		if err := client.MovePeer(t.Context(), "at-127.0.0.2", "::1"); err != nil {
			t.Fatal(err)
		}
	}
	c.locked(func() {
		if len(c.changed) != 1 || c.members[1].PeerURLs[0] != "https://[::1]:2380" {
			t.Errorf("asked %v, which left %v", c.changed, c.members)
		}
	})
	if err := client.MovePeer(t.Context(), "stranger", "::1"); err == nil || !strings.Contains(err.Error(), "no member of that name") {
		t.Error(err)
	}
}
